#include "adapter/sampling/grammar/number_rule.h"

#include "adapter/basics.h"
#include "adapter/sampling/grammar/grammar_limits.h"

#include <algorithm>

namespace kcpp::grammars {
namespace {

// Decimals of up to so many digits are different doubles, so none is rounded onto an exclusive bound when it is read.
constexpr int exact_digits = 15;
constexpr int usual_whole_digits = 16;

struct Decimal {
    bool is_negative = false; // never for zero
    std::string digits = "0"; // the whole part, then the fraction without trailing zeros
    int whole_digits = 1;
    bool is_exclusive = false;

    int fraction_digits() const { return count(digits) - whole_digits; }
    char digit(int place) const { return place < count(digits) ? digits[place] : '0'; }
};

Decimal decimal_of(const Bound& bound) {
    const bool has_sign = bound.number.front() == '-';
    const size_t exponent_at = bound.number.find_first_of("eE");
    std::string digits = bound.number.substr(0, exponent_at).substr(has_sign ? 1 : 0);
    const size_t point = std::min(digits.find('.'), digits.size());
    digits.erase(point, 1);
    int whole = static_cast<int>(point);
    whole += exponent_at == std::string::npos ? 0 : std::stoi(bound.number.substr(exponent_at + 1));
    if (whole < 1) {
        digits.insert(0, 1 - whole, '0');
        whole = 1;
    }
    digits.resize(std::max<size_t>(whole, digits.find_last_not_of('0') + 1), '0');
    return {has_sign && digits != "0", digits, whole, bound.is_exclusive};
}

// Writes the numbers without a sign from `low` to `high`, digit by digit. A bound matters only for as long as the
// digits so far are its own.
class MagnitudeWriter {
  public:
    MagnitudeWriter(Decimal low, const std::optional<Decimal>& high, bool is_integer, RuleWriter& writer)
        : low_(std::move(low)), high_(high.value_or(Decimal{})),
          has_high_(high && high->whole_digits <= max_bound_digits), is_integer_(is_integer), writer_(writer) {
        if (count(low_.digits) > max_bound_digits || high_.fraction_digits() > max_bound_digits) {
            throw Unsupported("a bound has more than " + std::to_string(max_bound_digits) + " digits");
        }
    }

    std::optional<std::string> write() {
        std::vector<std::string> choices;
        const int longest = has_high_ ? high_.whole_digits : std::max(usual_whole_digits, low_.whole_digits + 1);
        for (whole_digits_ = low_.whole_digits; whole_digits_ <= longest; ++whole_digits_) {
            const int needed = std::max(low_.fraction_digits(), high_.fraction_digits());
            const int fraction = std::max(exact_digits - whole_digits_, needed);
            all_digits_ = whole_digits_ + (is_integer_ ? 0 : fraction);
            if (const auto rule = rest(0, whole_digits_ == low_.whole_digits, has_high_ && whole_digits_ == longest)) {
                choices.push_back(*rule);
            }
        }
        return choices.empty() ? std::nullopt : std::optional(writer_.any_of(choices));
    }

  private:
    std::optional<std::string> rest(int place, bool on_low, bool on_high) {
        if (place > 0 && !on_low && !on_high) {
            return any_rest(place);
        }
        std::vector<std::string> choices;
        const bool reaches_low = !on_low || (place >= count(low_.digits) && !low_.is_exclusive);
        const bool keeps_to_high = !on_high || place < count(high_.digits) || !high_.is_exclusive;
        if (place >= whole_digits_ && reaches_low && keeps_to_high) {
            choices.emplace_back();
        }
        if (place < all_digits_) {
            add_digits(place, on_low, on_high, choices);
        }
        return choices.empty() ? std::nullopt : std::optional(writer_.any_of(choices));
    }

    void add_digits(int place, bool on_low, bool on_high, std::vector<std::string>& choices) {
        const char smallest = place == 0 && whole_digits_ > 1 ? '1' : '0';
        const char first = on_low ? low_.digit(place) : smallest;
        const char last = on_high ? high_.digit(place) : '9';
        for (char digit = first; digit <= last; ++digit) {
            const bool stays_on_low = on_low && digit == first;
            const bool stays_on_high = on_high && digit == last;
            std::string choice = place == whole_digits_ ? "\".\" [" : "[";
            choice += digit;
            if (!stays_on_low && !stays_on_high) {
                digit = on_high ? static_cast<char>(last - 1) : last;
                choice += {'-', digit};
            }
            if (const auto after = rest(place + 1, stays_on_low, stays_on_high)) {
                choices.push_back(choice + "] " + *after);
            }
        }
    }

    std::string any_rest(int place) {
        if (place > whole_digits_) {
            return writer_.repeat("[0-9]", {0, all_digits_ - place});
        }
        const std::string whole = writer_.repeat("[0-9]", {whole_digits_ - place, whole_digits_ - place});
        return all_digits_ == whole_digits_
                   ? whole
                   : whole + " (\".\" " + writer_.repeat("[0-9]", {1, all_digits_ - whole_digits_}) + ")?";
    }

    Decimal low_;
    Decimal high_;
    bool has_high_;
    bool is_integer_;
    RuleWriter& writer_;
    int whole_digits_ = 0; // of the numbers being written
    int all_digits_ = 0;
};

} // namespace

std::optional<std::string> number_rule(const std::optional<Bound>& lowest, const std::optional<Bound>& highest,
                                       bool is_integer, RuleWriter& writer) {
    const std::optional<Decimal> low = lowest ? std::optional(decimal_of(*lowest)) : std::nullopt;
    const std::optional<Decimal> high = highest ? std::optional(decimal_of(*highest)) : std::nullopt;
    std::vector<std::string> choices;
    if (!high || !high->is_negative) {
        const Decimal nearest = low && !low->is_negative ? *low : Decimal{};
        if (const auto rule = MagnitudeWriter(nearest, high, is_integer, writer).write()) {
            choices.push_back(*rule);
        }
    }
    if (!low || low->is_negative) {
        const Decimal nearest = high && high->is_negative ? *high : Decimal{false, "0", 1, true};
        if (const auto rule = MagnitudeWriter(nearest, low, is_integer, writer).write()) {
            choices.push_back("\"-\" " + *rule);
        }
    }
    return choices.empty() ? std::nullopt : std::optional(writer.any_of(choices));
}

} // namespace kcpp::grammars
