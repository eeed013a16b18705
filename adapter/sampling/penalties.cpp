#include "adapter/sampling/penalties.h"

namespace kcpp {

void apply_penalties(Candidates& candidates, const Tokens& history, const SamplingSettings& settings,
                     TokenTally& uses) {
    if (settings.rep_pen == 1 && settings.presence_penalty == 0 && settings.frequency_penalty == 0) {
        return;
    }
    const int range = std::max(settings.rep_pen_range, 1);
    const auto recent_end = history.rbegin() + std::min(range / 2, count(history));
    const auto window_end = history.rbegin() + std::min(range, count(history));
    const auto enter = [&uses](Token token) { ++uses[token]; };
    uses.clear();
    std::for_each(history.rbegin(), recent_end, enter);
    const int recent_count = count(uses.tokens());
    std::for_each(recent_end, window_end, enter);

    const bool sloped = settings.rep_pen > 1 && settings.rep_pen_slope > 0 && settings.rep_pen_slope < 1;
    const float older_factor = sloped ? 1 + ((settings.rep_pen - 1) * settings.rep_pen_slope) : settings.rep_pen;
    for (int index = 0; index < count(uses.tokens()); ++index) {
        const Token token = uses.tokens()[index];
        const double factor = index < recent_count ? settings.rep_pen : older_factor;
        const double loss = settings.presence_penalty + (double{settings.frequency_penalty} * uses[token]);
        candidates.change(token,
                          [=](float logit) { return bounded((logit > 0 ? logit / factor : logit * factor) - loss); });
    }
}

} // namespace kcpp
