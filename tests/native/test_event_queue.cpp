#include "adapter/scheduler/event_queue.h"

#include <doctest/doctest.h>

#include <thread>

using namespace kcpp;
using namespace std::chrono_literals;

namespace {

Event text(RequestId id, std::string content, bool urgent = false) {
    Event event;
    event.request_id = id;
    event.kind = EventKind::text;
    event.text = std::move(content);
    event.urgent = urgent;
    return event;
}

std::string next(EventQueue& queue, std::optional<Clock::duration> timeout = 0s) {
    std::string taken = "nothing";
    queue.wait(timeout, [&](const Event& event) {
        taken = event.text;
        return true;
    });
    return taken;
}

} // namespace

TEST_CASE("text is gathered between rounds, unless an event is urgent") {
    EventQueue queue(1h);
    queue.push(text(1, "a"));
    CHECK(next(queue) == "a");
    queue.push(text(1, "b"));
    queue.push(text(2, "x"));
    queue.push(text(1, "c"));
    CHECK(next(queue) == "nothing");
    queue.push(text(3, "first", true));
    CHECK(next(queue) == "bc");
    CHECK(next(queue) == "x");
    CHECK(next(queue) == "first");
}

TEST_CASE("gathered text arrives when its round is due, with nothing further pushed") {
    EventQueue queue(20ms);
    queue.push(text(1, "a"));
    next(queue);
    queue.push(text(1, "b"));
    CHECK(next(queue, std::nullopt) == "b");

    std::thread writer([&] {
        std::this_thread::sleep_for(60ms);
        queue.push(text(1, "c"));
    });
    CHECK(next(queue, std::nullopt) == "c");
    writer.join();
}

TEST_CASE("a declined event stays, and a closed queue can still be read") {
    EventQueue queue(1h);
    queue.push(text(1, "a"));
    queue.close();
    const auto decline = [](const Event&) { return false; };
    CHECK(queue.wait(std::nullopt, decline) == WaitResult::declined);
    CHECK(next(queue) == "a");
    CHECK(queue.wait(std::nullopt, decline) == WaitResult::closed);
}
