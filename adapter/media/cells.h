// Images and audio stand among a text's tokens as ids below `no_token`, one for each cell that they take.
//
// The ids are hashes of the content, so whatever compares tokens also compares media, in every tier of the cache.
// What the projector encodes at once, such as one tile of a picture, is a segment. A sequence is never cut inside one,
// and each id says whether its segment goes on, so that takes nothing but the tokens.
#pragma once

#include "adapter/basics.h"

namespace kcpp {

constexpr bool is_media(Token token) {
    return token < no_token;
}

constexpr Token media_cell(uint64_t hash, bool ends_segment) {
    constexpr uint64_t values = (uint64_t{1} << 30U) - 1;
    return -2 - (2 * static_cast<Token>(hash % values)) - (ends_segment ? 0 : 1);
}

inline bool cuts_segment(const Tokens& tokens, int length) {
    return length > 0 && length <= count(tokens) && is_media(tokens[length - 1]) && tokens[length - 1] % 2 != 0;
}

// The nearest lengths at which the tokens can be cut.
inline int whole_before(const Tokens& tokens, int length) {
    while (cuts_segment(tokens, length)) {
        --length;
    }
    return length;
}

inline int whole_after(const Tokens& tokens, int length) {
    while (length < count(tokens) && cuts_segment(tokens, length)) {
        ++length;
    }
    return length;
}

} // namespace kcpp
