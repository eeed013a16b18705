// The rotary positions of a model that is asked for more context than it was trained on.
#pragma once

#include "adapter/runner/model_file.h"

namespace kcpp {

// The base that stretches `trained_context` to `context_size`, or `base` itself if there is nothing to stretch.
float stretched_base(float base, int trained_context, int context_size);

// `options` with the automatic base filled in, if one applies. Adds to the file's notes.
RopeOptions resolve_rope(RopeOptions options, ModelFile& file, int trained_context, int context_size);

void apply_rope(const RopeOptions& rope, llama_context_params& parameters);

} // namespace kcpp
