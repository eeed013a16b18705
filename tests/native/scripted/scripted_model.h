#pragma once

#include "adapter/runner/model.h"
#include "tests/native/scripted/scripted_projector.h"

#include <optional>

namespace kcpp::scripted {

struct ScriptedOptions {
    MemoryKind kind = MemoryKind::rewindable;
    int batch_size = 512;
    Clock::duration time_per_token{};
    std::string chat_template;      // ChatML if empty
    std::vector<std::string> words; // tokens of more than one byte
    std::optional<ProjectorScript> projector = std::nullopt;
    Clock::duration time_per_step{};
};

// Takes its sizes from `load` by the rules of a real model that has no spare memory, but four requests at once.
Model scripted_model(const LoadOptions& load, const ScriptedOptions& options = {});

} // namespace kcpp::scripted
