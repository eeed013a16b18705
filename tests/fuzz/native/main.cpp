// libFuzzer's entry points. KCPP_FUZZ_TARGET names what is fuzzed.
#include "tests/fuzz/native/targets.h"

#include <cstdlib>
#include <map>

namespace kcpp::fuzzing {
namespace {

Model small_model(MemoryKind kind) {
    LoadOptions options;
    options.context_size = 320;
    options.pool_size = 640;
    options.parallel_requests = 1;
    scripted::ScriptedOptions script;
    script.kind = kind;
    script.words = {"the", " the", "ing", "\xC3\xA9", "\xE2\x80", "{\"", "\":", "123"};
    return scripted::scripted_model(options, script);
}

CacheOptions small_cache() {
    CacheOptions options;
    options.ram_bytes = int64_t{1} << 20U;
    options.fixed_costs = Costs{0.05, 0.1, 0.1, 1e-9, 1e-9};
    return options;
}

} // namespace

std::vector<std::string> parts_of(std::string_view input, size_t count) {
    std::vector<std::string> parts(1);
    for (const char byte : input) {
        if (byte == '\x1E' && parts.size() < count) {
            parts.emplace_back();
        } else {
            parts.back() += byte;
        }
    }
    parts.resize(count);
    return parts;
}

Bench::Bench(MemoryKind kind)
    : model(small_model(kind)), toolkit(model, false, CutStyle::fine),
      scheduler(model, small_cache(), [this](Event event) { last = std::move(event); }) {}

Event Bench::complete(const RequestOptions& options) {
    scheduler.add(std::make_shared<Request>(options, toolkit));
    while (scheduler.has_work()) {
        scheduler.step();
    }
    return last;
}

} // namespace kcpp::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace kcpp::fuzzing;
    static const auto target = [] {
        if (const char* folder = std::getenv("KCPP_FUZZ_WRITE_CACHE_FILES")) {
            write_cache_files(folder);
        }
        const char* name = std::getenv("KCPP_FUZZ_TARGET");
        const std::map<std::string, void (*)(std::string_view)> targets{
            {"abi", abi}, {"ban_lists", ban_lists}, {"grammars", grammars}, {"cache_files", cache_files}};
        return targets.at(name != nullptr ? name : "");
    }();
    target({reinterpret_cast<const char*>(data), size});
    return 0;
}
