#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kcpp {

struct JsonLimits {
    int depth;
    int members;           // of one object
    int64_t sum_of_depths; // over all values
    int64_t comparisons;   // of two keys
};

// Call before parsing: the parser's objects copy all that they hold as they grow, find a member by looking at each,
// and are written out by recursion. Throws InvalidArgument. The text need not be valid.
void require_json_within(std::string_view text, const JsonLimits& limits, const std::string& field);

} // namespace kcpp
