#include "adapter/sampling/mirostat.h"

#include <cmath>

namespace kcpp {
namespace {

constexpr int fitted_tokens = 100;
constexpr double ln2 = 0.6931471805599453;

// The least-squares exponent of Zipf's law, from two or more tokens, best first.
double zipf_exponent(const CandidateList& sorted) {
    double products = 0;
    double squares = 0;
    for (int rank = 1; rank < count(sorted); ++rank) {
        const double rank_step = std::log((rank + 1.0) / rank);
        products += rank_step * (sorted[rank - 1].logit - sorted[rank].logit);
        squares += rank_step * rank_step;
    }
    return products / squares;
}

} // namespace

void keep_mirostat_1(Candidates& candidates, double mu, int vocabulary_size, int min_keep) {
    const CandidateList sorted = candidates.best(fitted_tokens);
    // Equally likely tokens have no tail to cut.
    if (sorted.front().logit == sorted.back().logit) {
        return;
    }
    const double exponent = zipf_exponent(sorted);
    const double excess = exponent - 1;
    const double log_size = std::log(vocabulary_size);
    const double scale = excess == 0 ? 1 / log_size : excess / -std::expm1(-excess * log_size);
    const double k = std::exp((std::log(scale) + (mu * ln2)) / exponent);
    candidates.keep_best(std::max(static_cast<int>(std::min<double>(k, vocabulary_size)), min_keep));
}

void keep_mirostat_2(Candidates& candidates, double mu, int min_keep) {
    candidates.keep_from(candidates.log_normaliser() - (mu * ln2), min_keep);
}

double next_mirostat_mu(double mu, double logprob, const SamplingSettings& settings) {
    return mu - (settings.mirostat_eta * ((-logprob / ln2) - settings.mirostat_tau));
}

} // namespace kcpp
