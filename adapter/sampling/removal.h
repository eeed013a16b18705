#pragma once

#include <cstdint>

namespace kcpp {

// What took a token out of a draw. As kcpp_removal in expose.h.
enum class Removal : uint8_t {
    none,
    suppressed,
    ban,
    end_held,
    logit_bias,
    grammar,
    top_k,
    top_a,
    top_p,
    min_p,
    tfs,
    typical,
    temperature,
    nsigma,
    infill,
    xtc,
    mirostat,
};

} // namespace kcpp
