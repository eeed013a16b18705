#pragma once

#include <string>

namespace kcpp {

struct Ban {
    std::string text;
    bool whole_word = false; // no letter, digit, mark or underscore directly before or after it
    bool is_pattern = false; // `text` is a regular expression
    float keep = 0;          // the chance that a match is let stand; 0 is a hard ban. The caller rolls the dice
};

inline bool operator==(const Ban& left, const Ban& right) {
    return left.text == right.text && left.whole_word == right.whole_word && left.is_pattern == right.is_pattern &&
           left.keep == right.keep;
}

struct BanMatch {
    int ban;      // index in the list as it was given
    size_t begin; // byte offset in the reply at which it began
};

} // namespace kcpp
