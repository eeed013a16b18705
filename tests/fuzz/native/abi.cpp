#include "expose.h"
#include "tests/fuzz/native/targets.h"

#include <array>
#include <cstring>

namespace kcpp::fuzzing {
namespace {

enum Part : uint8_t {
    prompt,
    messages,
    tools,
    variables,
    memory,
    negative,
    stop,
    thinking,
    prediction,
    numbers, // token ids, and at once biases and an order of samplers
    changes,
    part_count
};

template <typename Struct> Struct with_size() {
    Struct value{};
    value.size = sizeof(Struct);
    return value;
}

kcpp_model* shared_model() {
    static kcpp_model* const model = [] {
        auto options = with_size<kcpp_model_options>();
        options.context_size = 1024;
        kcpp_model* opened = nullptr;
        kcpp_model_open(&options, &opened, nullptr);
        return opened;
    }();
    return model;
}

void point(const char*& data, size_t& length, const std::string& text) {
    data = text.data();
    length = text.size();
}

// Every five bytes are the number of a 32-bit field, and its value.
void change_fields(const std::string& given, kcpp_sampling& sampling, kcpp_request& request, kcpp_chat& chat) {
    std::vector<char*> fields;
    const auto add = [&](auto& first, auto& last) {
        for (char* field = reinterpret_cast<char*>(&first); field <= reinterpret_cast<char*>(&last); field += 4) {
            fields.push_back(field);
        }
    };
    add(sampling.guidance_scale, sampling.mirostat_eta);
    add(request.max_length, request.n_keep);
    add(request.explain_scores, request.explain_scores);
    add(request.return_tokens, request.score_from);
    add(chat.tool_choice, chat.separate_reasoning);
    for (size_t offset = 0; offset + 5 <= given.size(); offset += 5) {
        std::memcpy(fields[static_cast<uint8_t>(given[offset]) % fields.size()], &given[offset + 1], 4);
    }
}

void await_the_end(kcpp_buffer& text, kcpp_buffer& records) {
    auto event = with_size<kcpp_event>();
    while (event.kind != KCPP_EVENT_FINISHED) {
        if (kcpp_event_wait(shared_model(), -1, &event, &text, &records, nullptr) != KCPP_OK) {
            throw std::logic_error("an event was lost");
        }
    }
}

} // namespace

void abi(std::string_view input) {
    const std::vector<std::string> parts = parts_of(input, part_count);
    // These ask the scripted model to crash or hang.
    for (const char* order : {"!abort", "!hang", "!spin"}) {
        if (input.find(order) != std::string_view::npos) {
            return;
        }
    }
    std::vector<int32_t> ids(parts[numbers].size() / 4);
    parts[numbers].copy(reinterpret_cast<char*>(ids.data()), 4 * ids.size());
    std::vector<float> biases(ids.size());
    parts[numbers].copy(reinterpret_cast<char*>(biases.data()), 4 * ids.size());
    const size_t stop_length = parts[stop].size();
    const kcpp_strings stops{sizeof(kcpp_strings), parts[stop].data(), &stop_length, stop_length > 0 ? 1U : 0U};

    auto chat = with_size<kcpp_chat>();
    point(chat.messages, chat.messages_length, parts[messages]);
    point(chat.tools, chat.tools_length, parts[tools]);
    point(chat.template_variables, chat.template_variables_length, parts[variables]);
    chat.add_generation_prompt = chat.separate_reasoning = chat.continue_assistant_turn = 1;

    auto sampling = with_size<kcpp_sampling>();
    sampling.rep_pen = sampling.guidance_scale = sampling.temperature = sampling.top_p = 1;
    sampling.min_keep = 1;
    sampling.dry_sequence_breakers = &stops;

    auto request = with_size<kcpp_request>();
    request.chat = parts[messages].empty() ? nullptr : &chat;
    point(request.prompt, request.prompt_length, parts[prompt]);
    point(request.memory, request.memory_length, parts[memory]);
    point(request.negative_prompt, request.negative_prompt_length, parts[negative]);
    point(request.reasoning_end, request.reasoning_end_length, parts[thinking]);
    point(request.reasoning_start, request.reasoning_start_length, parts[stop]);
    point(request.prediction, request.prediction_length, parts[prediction]);
    if (parts[prompt].empty()) {
        request.tokens = ids.data();
        request.token_count = ids.size();
    } else if (parts[memory].empty()) {
        sampling.bias_tokens = ids.data();
        sampling.biases = biases.data();
        sampling.bias_count = ids.size();
    } else {
        sampling.sampler_order = ids.data();
        sampling.sampler_order_count = ids.size();
    }
    request.stops = &stops;
    request.sampling = &sampling;
    request.max_length = 12;
    request.top_logprobs = request.reasoning_budget = -1;
    request.stream = request.cache_prompt = 1;
    change_fields(parts[changes], sampling, request, chat);
    request.max_length = std::min(request.max_length, 96);

    static std::array<std::vector<char>, 2> rooms{std::vector<char>(1U << 20U), std::vector<char>(1U << 23U)};
    kcpp_buffer text{sizeof(kcpp_buffer), rooms[0].data(), rooms[0].size(), 0};
    kcpp_buffer records{sizeof(kcpp_buffer), rooms[1].data(), rooms[1].size(), 0};
    auto error = with_size<kcpp_error>();
    kcpp_tokenize(shared_model(), request.prompt, request.prompt_length, request.stream, &text, &error);
    kcpp_detokenize(shared_model(), ids.data(), ids.size(), request.render_special, &text, &error);
    const kcpp_status status = kcpp_request_submit(shared_model(), &request, &error);
    if (status == KCPP_OK) {
        await_the_end(text, records);
    } else if (status != KCPP_INVALID_ARGUMENT && status != KCPP_CONTEXT_EXCEEDED) {
        throw std::logic_error(std::string("bad input passed for the engine's failure: ") + error.message);
    }
}

} // namespace kcpp::fuzzing
