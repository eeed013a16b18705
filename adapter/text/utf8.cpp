#include "adapter/text/utf8.h"

#include <algorithm>

namespace kcpp {
namespace {

struct Scan {
    size_t length; // of the character, or of the well-formed start of one; at least 1
    bool whole;
    bool unfinished;
};

// Stricter than llama.cpp's parser, which lets overlong forms and surrogates pass that Python and browsers refuse.
Scan scan_character(std::string_view bytes) {
    const auto lead = static_cast<unsigned char>(bytes.front());
    if (lead < 0xC2 || lead > 0xF4) {
        return {1, lead < 0x80, false};
    }
    const size_t expected = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
    int lowest = lead == 0xE0 ? 0xA0 : (lead == 0xF0 ? 0x90 : 0x80);
    int highest = lead == 0xED ? 0x9F : (lead == 0xF4 ? 0x8F : 0xBF);
    for (size_t length = 1; length < expected; ++length) {
        if (length == bytes.size()) {
            return {length, false, true};
        }
        const auto byte = static_cast<unsigned char>(bytes[length]);
        if (byte < lowest || byte > highest) {
            return {length, false, false};
        }
        lowest = 0x80;
        highest = 0xBF;
    }
    return {expected, true, false};
}

} // namespace

size_t whole_utf8_length(std::string_view bytes) {
    for (size_t start = bytes.size() - std::min<size_t>(bytes.size(), 3); start < bytes.size(); ++start) {
        if (scan_character(bytes.substr(start)).unfinished) {
            return start;
        }
    }
    return bytes.size();
}

std::string repair_utf8(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const Scan scan = scan_character(bytes);
        text += scan.whole ? bytes.substr(0, scan.length) : "\xEF\xBF\xBD";
        bytes.remove_prefix(scan.length);
    }
    return text;
}

} // namespace kcpp
