// The stages that drop candidates and change no logit. Each keeps at least `min_keep`, which must be 1 or more, and
// does nothing at its setting's off value.
#pragma once

#include "adapter/sampling/candidates.h"

namespace kcpp {

void keep_top_k(Candidates& candidates, int top_k, int min_keep);
void keep_top_a(Candidates& candidates, float top_a, int min_keep);
void keep_top_p_and_min_p(Candidates& candidates, float top_p, float min_p, int min_keep);
void keep_tail_free(Candidates& candidates, float tfs, int min_keep);
void keep_typical(Candidates& candidates, float typical, int min_keep);
void keep_n_sigma(Candidates& candidates, float nsigma, int min_keep);

// XTC, once its chance has come up.
void exclude_top_choices(Candidates& candidates, float threshold, int min_keep);

} // namespace kcpp
