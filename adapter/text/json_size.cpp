#include "adapter/text/json_size.h"

#include "adapter/basics.h"

namespace kcpp {

void require_json_within(std::string_view text, const JsonLimits& limits, const std::string& field) {
    std::vector<int> members{0};
    int64_t sum_of_depths = 0;
    int64_t comparisons = 0;
    bool is_in_string = false;
    for (size_t offset = 0; offset < text.size(); ++offset) {
        const auto refuse = [&](const std::string& problem) {
            throw InvalidArgument(field, "byte " + std::to_string(offset + 1) + ": " + problem);
        };
        const char byte = text[offset];
        if (is_in_string || byte == '"') {
            offset += byte == '\\' ? 1 : 0;
            is_in_string = is_in_string != (byte == '"');
            continue;
        }
        if (byte == '{' || byte == '[') {
            members.push_back(0);
        } else if ((byte == '}' || byte == ']') && members.size() > 1) {
            members.pop_back();
        } else if (byte == ':') {
            comparisons += members.back()++;
        } else if (byte == ',') {
            sum_of_depths += count(members);
        }
        if (sum_of_depths > limits.sum_of_depths) {
            refuse("too many values are nested this deep");
        }
        if (comparisons > limits.comparisons) {
            refuse("too many objects have this many members");
        }
        if (count(members) > limits.depth + 1 || members.back() > limits.members) {
            refuse("JSON can be nested at most " + std::to_string(limits.depth) + " deep, with " +
                   std::to_string(limits.members) + " members in an object");
        }
    }
}

} // namespace kcpp
