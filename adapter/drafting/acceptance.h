// How often each source's guesses turn out right.
#pragma once

#include "adapter/drafting/guess.h"

#include <array>

namespace kcpp {

// What has been learnt, as amounts to add to a guess's log-odds: one for its source, and one for its grade.
class Record {
  public:
    // A check moves the amounts by `first_gain` times its surprise, and later ones by less, down to `last_gain`.
    Record(double first_gain, double last_gain) : first_gain_(first_gain), last_gain_(last_gain) {}

    double log_odds(const Guess& guess) const;
    void learn(const Guess& guess, double surprise);

  private:
    struct Amount {
        double value = 0;
        int checks = 0;
    };
    struct OfSource {
        Amount all;
        std::array<Amount, Guess::grade_count> grades;
    };

    double first_gain_;
    double last_gain_;
    std::array<OfSource, source_count> sources_;
};

// For one request. It starts from what all of the model's requests have shown, and soon follows its own.
class Acceptance {
  public:
    static Record new_common_record() { return {0.15, 0.02}; }
    explicit Acceptance(Record& common) : common_(common) {}

    double chance(const Guess& guess) const;
    void note(const Guess& guess, bool was_right);

  private:
    Record& common_;
    Record own_{0.5, 0.12};
};

} // namespace kcpp
