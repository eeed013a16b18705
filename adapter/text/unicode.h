// What matching needs to know of characters: their case, and where words begin and end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kcpp {

constexpr char32_t ascii_end = 0x80;
constexpr char32_t last_character = 0x10FFFF;
constexpr char32_t replacement_character = 0xFFFD;
// Stands for malformed bytes and for what lies beyond a text's ends. It has no traits, and equals no character.
constexpr char32_t no_character = last_character + 1;

using Traits = uint8_t;

namespace trait {
constexpr Traits word = 1; // a letter, digit, mark or underscore
constexpr Traits digit = 2;
constexpr Traits space = 4;
constexpr Traits unspaced = 8; // of a script that is written without spaces between words
} // namespace trait

Traits traits_of(char32_t character);

inline bool is_word(Traits traits) {
    return (traits & trait::word) != 0;
}

inline bool is_unspaced(Traits traits) {
    return (traits & trait::unspaced) != 0;
}

// The place between two characters. Beside a script without spaces, each such place is a word boundary.
struct Gap {
    Traits before;
    Traits after;

    bool may_begin_word() const { return !is_word(before) || is_unspaced(before | after); }
    bool may_end_word() const { return !is_word(after) || is_unspaced(before | after); }
    bool is_word_boundary() const { return is_word(before) != is_word(after) || is_unspaced(before | after); }
};

struct Folded {
    char32_t characters[3];
    uint8_t length;

    const char32_t* begin() const { return characters; }
    const char32_t* end() const { return characters + length; }
};

// Full case folding, so that "ß" becomes "ss". The typographic apostrophe becomes the plain one.
Folded fold(char32_t character);
// The characters from `first` to `last` that folding changes.
std::vector<char32_t> foldable_between(char32_t first, char32_t last);

// Reads UTF-8 a byte at a time, and finds the same malformed runs as repair_utf8.
class Utf8Decoder {
  public:
    // Calls `emit(character, offset of its first byte)` for each character that ends; `no_character` if malformed.
    template <typename Emit> void read(std::string_view bytes, Emit emit) {
        for (const char signed_byte : bytes) {
            const auto byte = static_cast<unsigned char>(signed_byte);
            if (missing_ > 0 && !may_continue_with(byte)) {
                missing_ = 0;
                emit(no_character, decoded_length_);
                decoded_length_ = length_;
            }
            take(byte);
            if (missing_ == 0) {
                emit(value_, decoded_length_);
                decoded_length_ = length_;
            }
        }
    }

    // How many bytes were read, less those of an unfinished character.
    size_t decoded_length() const { return decoded_length_; }

  private:
    bool may_continue_with(unsigned char byte) const;

    void take(unsigned char byte) {
        ++length_;
        if (byte < ascii_end) {
            value_ = byte;
        } else {
            take_beyond_ascii(byte);
        }
    }
    void take_beyond_ascii(unsigned char byte);

    size_t length_ = 0;
    size_t decoded_length_ = 0;
    char32_t value_ = 0;
    int missing_ = 0;
};

// Malformed runs and an unfinished last character become `no_character`.
std::u32string decode_utf8(std::string_view bytes);
// The same, folded and added to `text`.
void append_folded(std::string_view bytes, std::u32string& text);

} // namespace kcpp
