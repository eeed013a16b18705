// What the cache's tests ask of a rig.
#pragma once

#include "tests/native/rig.h"

#include <doctest/doctest.h>

namespace kcpp::testing {

// Turns of 50 tokens each.
inline std::string turns(int first, int last) {
    std::string text;
    for (int turn = first; turn < last; ++turn) {
        text += prose(49, 1000 + turn) + "\n";
    }
    return text;
}

// The scripted model's reply depends on every token and its place, so this also checks what the model was given.
inline Usage ask(Rig& rig, const RequestOptions& options) {
    const Job& job = rig.complete(options);
    CHECK(job.text == reply_alone(options, rig.model.facts.context_size));
    CHECK(job.usage().reused_tokens + job.usage().read_tokens == job.usage().prompt_tokens);
    return job.usage();
}

inline Usage ask(Rig& rig, const std::string& prompt) {
    return ask(rig, asking(prompt, 10));
}

inline SequenceId last_used(const Rig& rig) {
    return rig.scheduler.pool().current().front();
}

} // namespace kcpp::testing
