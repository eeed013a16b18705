// Each takes any bytes. It may refuse them, but not crash, hang, leak or take much memory.
#pragma once

#include "adapter/scheduler/scheduler.h"
#include "tests/native/scripted/scripted_model.h"

#include <filesystem>

namespace kcpp::fuzzing {

void abi(std::string_view input);
void ban_lists(std::string_view input);
void grammars(std::string_view input);
void cache_files(std::string_view input);
// They hold checksums and a model's key, so only the engine can make them.
void write_cache_files(const std::filesystem::path& folder);

// An input's parts stand between bytes 0x1E. Those that it lacks are empty.
std::vector<std::string> parts_of(std::string_view input, size_t count);

// A small scripted model that is stepped on this thread.
struct Bench {
    explicit Bench(MemoryKind kind);
    // Throws InvalidArgument.
    Event complete(const RequestOptions& options);

    Model model;
    Toolkit toolkit;
    Scheduler scheduler;
    Event last;
};

} // namespace kcpp::fuzzing
