// expose.h as a C caller sees it, over the scripted model.
#include "expose.h"

#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

template <typename Struct> Struct sized() {
    Struct value{};
    value.size = sizeof(Struct);
    return value;
}

struct Opened {
    kcpp_error error = sized<kcpp_error>();
    kcpp_model_options options = sized<kcpp_model_options>();
    kcpp_sampling sampling = sized<kcpp_sampling>();
    kcpp_event event = sized<kcpp_event>();
    kcpp_buffer records = sized<kcpp_buffer>();
    kcpp_model* model = nullptr;

    Opened() {
        sampling.rep_pen = sampling.guidance_scale = 1;
        sampling.min_keep = 1;
        REQUIRE(kcpp_model_open(&options, &model, &error) == KCPP_OK);
    }
    ~Opened() { kcpp_model_close(model); }
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;

    kcpp_request request(uint64_t id, std::string_view prompt) const {
        auto request = sized<kcpp_request>();
        request.id = id;
        request.prompt = prompt.data();
        request.prompt_length = prompt.size();
        request.sampling = &sampling;
        request.max_length = 5000;
        request.top_logprobs = request.reasoning_budget = -1;
        request.stream = 1;
        return request;
    }

    std::string refusal(const kcpp_request& request) {
        CHECK(kcpp_request_submit(model, &request, &error) == KCPP_INVALID_ARGUMENT);
        return error.field;
    }

    // Starts with no room at all, as a caller may.
    kcpp_status wait(std::string& text) {
        auto buffer = sized<kcpp_buffer>();
        kcpp_status status = KCPP_BUFFER_TOO_SMALL;
        while (status == KCPP_BUFFER_TOO_SMALL) {
            text.resize(buffer.length);
            buffer.data = text.data();
            buffer.capacity = text.size();
            status = kcpp_event_wait(model, -1, &event, &buffer, &records, &error);
        }
        return status;
    }
};

} // namespace

TEST_CASE_FIXTURE(Opened, "requests from many threads each get their own reply") {
    constexpr int callers = 8;
    std::vector<std::thread> threads;
    threads.reserve(callers);
    for (int id = 0; id < callers; ++id) {
        threads.emplace_back([this, id] {
            const std::string prompt = "[[reply " + std::to_string(id) + "]]";
            const kcpp_request submitted = request(id, prompt);
            CHECK(kcpp_request_submit(model, &submitted, nullptr) == KCPP_OK);
        });
    }
    std::map<uint64_t, std::string> replies;
    for (int finished = 0; finished < callers; finished += event.kind == KCPP_EVENT_FINISHED ? 1 : 0) {
        std::string text;
        REQUIRE(wait(text) == KCPP_OK);
        replies[event.request_id] += text;
    }
    for (int id = 0; id < callers; ++id) {
        threads[id].join();
        CHECK(replies[id] == "reply " + std::to_string(id));
    }
}

TEST_CASE_FIXTURE(Opened, "stopping ends each request once, and then the events") {
    const kcpp_request endless = request(1, "Once");
    REQUIRE(kcpp_request_submit(model, &endless, &error) == KCPP_OK);
    CHECK(refusal(endless) == "id");
    kcpp_model_stop(model);
    kcpp_model_stop(model);
    std::string text;
    std::vector<int> reasons;
    while (wait(text) == KCPP_OK) {
        if (event.kind == KCPP_EVENT_FINISHED) {
            reasons.push_back(event.finish_reason);
        }
    }
    CHECK(reasons == std::vector<int>{KCPP_FINISH_CANCELLED});
    CHECK(kcpp_request_submit(model, &endless, &error) == KCPP_STOPPED);
}

TEST_CASE_FIXTURE(Opened, "a bad argument is named, and nothing is queued") {
    kcpp_request bad = request(1, "text");
    const size_t stop_length = 1;
    const kcpp_strings stops{sizeof(kcpp_strings), "\xFF", &stop_length, 1};
    std::string field;
    SUBCASE("size") {
        bad.size -= 8;
        field = "request";
    }
    SUBCASE("null with a length") {
        bad.memory_length = 3;
        field = "memory";
    }
    SUBCASE("null struct") {
        bad.sampling = nullptr;
        field = "sampling";
    }
    SUBCASE("not a number") {
        sampling.temperature = NAN;
        field = "temperature";
    }
    SUBCASE("negative length") {
        bad.max_length = -1;
        field = "max_length";
    }
    SUBCASE("half a character") {
        bad.stops = &stops;
        field = "stops";
    }
    CHECK(refusal(bad) == field);
    auto buffer = sized<kcpp_buffer>();
    CHECK(kcpp_event_wait(model, 5, &event, &buffer, &records, &error) == KCPP_TIMED_OUT);
}

TEST_CASE_FIXTURE(Opened, "opening can be cancelled or refused, and then leaves no model") {
    kcpp_model* other = model;
    options.on_progress = [](float, void*) { return 0; };
    CHECK(kcpp_model_open(&options, &other, &error) == KCPP_CANCELLED);
    CHECK(other == nullptr);
    options.threads = -1;
    CHECK(kcpp_model_open(&options, &other, &error) == KCPP_INVALID_ARGUMENT);
    CHECK(std::string(error.field) == "threads");
    CHECK(kcpp_model_describe(nullptr, nullptr, nullptr) == KCPP_INVALID_ARGUMENT);
    kcpp_model_close(nullptr);
}
