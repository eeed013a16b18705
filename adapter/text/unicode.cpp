#include "adapter/text/unicode.h"

#include <algorithm>
#include <array>
#include <iterator>

namespace kcpp {
namespace {

// Lasts until the next run.
struct TraitRun {
    char32_t first;
    Traits traits;
};

struct Folding {
    char32_t character;
    Folded folded;
};

#include <unicode_tables.inc>

constexpr auto ascii_traits = [] {
    std::array<Traits, ascii_end> table{};
    const TraitRun* run = trait_runs;
    for (char32_t character = 0; character < ascii_end; ++character) {
        run += run[1].first == character ? 1 : 0;
        table[character] = run->traits;
    }
    return table;
}();

char32_t fold_ascii(char32_t character) {
    return character - U'A' <= U'Z' - U'A' ? character - U'A' + U'a' : character;
}

const Folding* first_folding_from(char32_t character) {
    return std::partition_point(std::begin(foldings), std::end(foldings),
                                [&](const Folding& folding) { return folding.character < character; });
}

template <typename Emit> void decode_all(std::string_view bytes, Emit emit) {
    Utf8Decoder decoder;
    decoder.read(bytes, [&](char32_t character, size_t) { emit(character); });
    if (decoder.decoded_length() < bytes.size()) {
        emit(no_character);
    }
}

} // namespace

Traits traits_of(char32_t character) {
    if (character < ascii_end) {
        return ascii_traits[character];
    }
    const TraitRun* next_run = std::partition_point(std::begin(trait_runs), std::end(trait_runs),
                                                    [&](const TraitRun& run) { return run.first <= character; });
    return std::prev(next_run)->traits;
}

Folded fold(char32_t character) {
    if (character < ascii_end) {
        return {{fold_ascii(character)}, 1};
    }
    const Folding* found = first_folding_from(character);
    return found != std::end(foldings) && found->character == character ? found->folded : Folded{{character}, 1};
}

std::vector<char32_t> foldable_between(char32_t first, char32_t last) {
    std::vector<char32_t> characters;
    std::transform(first_folding_from(first), first_folding_from(last + 1), std::back_inserter(characters),
                   [](const Folding& folding) { return folding.character; });
    return characters;
}

// An overlong form, a surrogate or too high a value shows as soon as the bits so far rule out all else.
bool Utf8Decoder::may_continue_with(unsigned char byte) const {
    constexpr char32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const char32_t least = (value_ << 6 | (byte & 0x3F)) << (6 * (missing_ - 1));
    const bool is_surrogate = least >= 0xD800 && least <= 0xDFFF;
    return (byte & 0xC0) == 0x80 && least >= least_of_length[length_ - decoded_length_ + missing_] &&
           least <= last_character && !is_surrogate;
}

void Utf8Decoder::take_beyond_ascii(unsigned char byte) {
    if (missing_ > 0) {
        value_ = value_ << 6 | (byte & 0x3F);
        --missing_;
    } else if (byte < 0xC2 || byte > 0xF4) {
        value_ = no_character;
    } else {
        missing_ = byte < 0xE0 ? 1 : (byte < 0xF0 ? 2 : 3);
        value_ = byte & (0x3F >> missing_);
    }
}

std::u32string decode_utf8(std::string_view bytes) {
    std::u32string text;
    decode_all(bytes, [&](char32_t character) { text += character; });
    return text;
}

void append_folded(std::string_view bytes, std::u32string& text) {
    // Whole lists and vocabularies pass through here, and are mostly ASCII.
    for (; !bytes.empty() && static_cast<unsigned char>(bytes.front()) < ascii_end; bytes.remove_prefix(1)) {
        text += fold_ascii(bytes.front());
    }
    decode_all(bytes, [&](char32_t character) {
        for (const char32_t part : fold(character)) {
            text += part;
        }
    });
}

} // namespace kcpp
