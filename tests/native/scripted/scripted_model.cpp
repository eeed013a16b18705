#include "tests/native/scripted/scripted_model.h"

#include "adapter/runner/capacity.h"
#include "tests/native/scripted/scripted_runner.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <gguf.h>

namespace kcpp {

Model scripted::scripted_model(const LoadOptions& load, const ScriptedOptions& options) {
    constexpr int trained_context = 8192;
    LoadOptions sizes = load;
    sizes.parallel_requests = load.parallel_requests > 0 ? load.parallel_requests : 4;
    const Capacity capacity = least_capacity(sizes, options.kind, trained_context, false);
    const int window = options.kind == MemoryKind::window ? 16 : 0;

    Model model;
    model.facts.architecture = "scripted";
    model.facts.quantization = "none";
    model.facts.devices = "a script";
    model.facts.chat_template = options.chat_template;
    model.facts.trained_context = trained_context;
    model.facts.context_size = capacity.context_size;
    model.facts.parallel_requests = capacity.parallel_requests;
    model.facts.threads = 1;
    model.vocabulary = std::make_unique<ScriptedVocabulary>(true, options.words);
    model.facts.spare_memory = load.available_memory;
    model.facts.state_key = 1 + static_cast<uint64_t>(options.kind) + (options.words.size() << 8U);
    model.facts.state_terms = {{"weights", std::to_string(model.facts.state_key)}, {"engine", "scripted"}};
    MemoryShape shape{options.kind,      window, capacity.pool_size, capacity.sequences, options.batch_size,
                      capacity.sequences};
    shape.can_shift = options.kind == MemoryKind::rewindable;
    auto runner = std::make_unique<ScriptedRunner>(shape, options.time_per_token, count(options.words));
    runner->time_per_step = options.time_per_step;
    model.runner = std::move(runner);
    if (options.projector) {
        model.projector = std::make_unique<ScriptedProjector>(*options.projector);
    }
    return model;
}

// The file is a GGUF with no tensors, as tests/support/scripted.py writes it. An empty path takes the defaults.
Model load_model(const LoadOptions& options) {
    scripted::ScriptedOptions script;
    if (!options.path.empty()) {
        const std::unique_ptr<gguf_context, decltype(&gguf_free)> file(
            gguf_init_from_file(options.path.c_str(), {true, nullptr}), gguf_free);
        if (!file || gguf_find_key(file.get(), "scripted.memory_kind") < 0) {
            throw LoadFailed("it is no scripted model");
        }
        const auto number = [&](const char* key) {
            return gguf_get_val_u32(file.get(), gguf_find_key(file.get(), key));
        };
        script.kind = static_cast<MemoryKind>(number("scripted.memory_kind"));
        script.time_per_token = std::chrono::microseconds(number("scripted.microseconds_per_token"));
        script.time_per_step = std::chrono::microseconds(number("scripted.microseconds_per_step"));
    }
    if (!options.media.projector.empty()) {
        script.projector.emplace();
    }
    if (!options.on_progress(1)) {
        throw LoadCancelled();
    }
    return scripted::scripted_model(options, script);
}

} // namespace kcpp
