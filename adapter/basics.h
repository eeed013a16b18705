// The few types that every part of the engine shares.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace kcpp {

using Token = int32_t;
using Tokens = std::vector<Token>;
constexpr Token no_token = -1;

constexpr int least_context_size = 16;
constexpr int most_threads = 512;

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point from, Clock::time_point to) {
    return std::chrono::duration<double>(to - from).count();
}

// Positions and counts are signed throughout, as in llama.cpp, so that differences are safe.
template <typename Container> int count(const Container& container) {
    return static_cast<int>(container.size());
}

// The caller's input is at fault. Any other exception is the engine's own failure.
struct InvalidArgument : std::runtime_error {
    InvalidArgument(std::string field_name, const std::string& message)
        : std::runtime_error(message), field(std::move(field_name)) {}
    std::string field;
};

struct ContextExceeded : InvalidArgument {
    ContextExceeded(std::string field_name, const std::string& subject, int prompt_tokens, int prompt_room)
        : InvalidArgument(std::move(field_name), subject + " has " + std::to_string(prompt_tokens) +
                                                     " tokens, and the context has room for " +
                                                     std::to_string(prompt_room)),
          tokens(prompt_tokens), room(prompt_room) {}
    int tokens;
    int room;
};

struct LoadFailed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct LoadCancelled : std::runtime_error {
    LoadCancelled() : std::runtime_error("the callback said to stop") {}
};

} // namespace kcpp
