#include "adapter/sampling/settings.h"

#include <array>
#include <cmath>
#include <limits>

namespace kcpp {
namespace {

// Far beyond any use, and small enough that no product of settings overflows.
constexpr int largest_number = 1000000;
constexpr int most_breakers = 256;
constexpr int most_breaker_bytes = 256;

void require(bool holds, const char* field, const std::string& message) {
    if (!holds) {
        throw InvalidArgument(field, message);
    }
}

void validate_numbers(const SamplingSettings& settings) {
    const std::pair<const char*, float> numbers[] = {
        {"guidance_scale", settings.guidance_scale},
        {"dry_multiplier", settings.dry_multiplier},
        {"dry_base", settings.dry_base},
        {"rep_pen", settings.rep_pen},
        {"rep_pen_slope", settings.rep_pen_slope},
        {"presence_penalty", settings.presence_penalty},
        {"frequency_penalty", settings.frequency_penalty},
        {"top_a", settings.top_a},
        {"tfs", settings.tfs},
        {"typical", settings.typical},
        {"top_p", settings.top_p},
        {"min_p", settings.min_p},
        {"temperature", settings.temperature},
        {"dynatemp_range", settings.dynatemp_range},
        {"dynatemp_exponent", settings.dynatemp_exponent},
        {"smoothing_factor", settings.smoothing_factor},
        {"smoothing_curve", settings.smoothing_curve},
        {"nsigma", settings.nsigma},
        {"xtc_threshold", settings.xtc_threshold},
        {"xtc_probability", settings.xtc_probability},
        {"adaptive_target", settings.adaptive_target},
        {"adaptive_decay", settings.adaptive_decay},
        {"mirostat_tau", settings.mirostat_tau},
        {"mirostat_eta", settings.mirostat_eta},
    };
    const std::string largest = std::to_string(largest_number);
    const std::string message = "must be a finite number from -" + largest + " to " + largest;
    for (const auto& [field, value] : numbers) {
        require(std::abs(value) <= largest_number, field, message);
    }
    require(settings.rep_pen > 0, "rep_pen", "must be above 0");
    require(settings.dynatemp_exponent >= 0, "dynatemp_exponent", "must be 0 or more");
    require(settings.dry_allowed_length >= 0, "dry_allowed_length", "must be 0 or more");
}

void validate_order(const std::vector<int>& order) {
    require(!order.empty(), "sampler_order", "must list at least one stage");
    std::array<bool, stage_count> is_listed{};
    for (const int id : order) {
        require(id >= 0 && id < stage_count, "sampler_order",
                "has no stage " + std::to_string(id) + "; the ids are 0 to " + std::to_string(stage_count - 1));
        require(!std::exchange(is_listed[id], true), "sampler_order", "lists stage " + std::to_string(id) + " twice");
    }
}

void validate_breakers(const std::vector<std::string>& breakers) {
    const auto is_short = [](const std::string& breaker) { return breaker.size() <= most_breaker_bytes; };
    require(count(breakers) <= most_breakers && std::all_of(breakers.begin(), breakers.end(), is_short),
            "dry_sequence_breakers",
            "must be at most " + std::to_string(most_breakers) + " strings of at most " +
                std::to_string(most_breaker_bytes) + " bytes");
}

void validate_biases(const std::vector<LogitBias>& biases, const Vocabulary& vocabulary) {
    Tokens tokens;
    bool are_numbers = true;
    for (const auto& [token, bias] : biases) {
        tokens.push_back(token);
        are_numbers = are_numbers && bias < std::numeric_limits<float>::infinity();
    }
    vocabulary.validate(tokens, "logit_bias");
    require(are_numbers, "logit_bias", "each bias must be a finite number, or minus infinity for a ban");
}

} // namespace

void validate(const SamplingSettings& settings, const Vocabulary& vocabulary) {
    validate_numbers(settings);
    validate_order(settings.sampler_order);
    validate_breakers(settings.dry_sequence_breakers);
    validate_biases(settings.logit_bias, vocabulary);
}

} // namespace kcpp
