#include "adapter/chat/control_text.h"

namespace kcpp {
namespace {

constexpr std::string_view mark = "\xEF\xB7\x90"; // U+FDD0, which Unicode sets aside for a program's own use

std::vector<std::string_view> runs_of(std::string_view text) {
    std::vector<std::string_view> runs;
    for (size_t end = text.find(mark); end != std::string_view::npos; end = text.find(mark)) {
        runs.push_back(text.substr(0, end));
        text.remove_prefix(end + mark.size());
    }
    runs.push_back(text);
    return runs;
}

size_t first_character_length(std::string_view text) {
    size_t length = 1;
    while (length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) {
        ++length;
    }
    return length;
}

// llama.cpp shows some control tokens in a reply, for its parsers' sake; their names give them away.
bool is_control(const Vocabulary& vocabulary, Token token) {
    const std::string_view name = vocabulary.spelling(token);
    const bool is_fenced = name.size() > 4 && name.substr(0, 2) == "<|" && name.substr(name.size() - 2) == "|>";
    return vocabulary.is_special(token) && (vocabulary.piece(token).empty() || vocabulary.is_end(token) || is_fenced);
}

} // namespace

ControlText::ControlText(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {
    for (Token token = 0; token < vocabulary.size(); ++token) {
        const std::string_view name = vocabulary.spelling(token);
        if (is_control(vocabulary, token) && name.size() > first_character_length(name)) {
            names_.insert(name);
            lengths_.insert(name.size());
            first_bytes_.set(static_cast<unsigned char>(name.front()));
        }
    }
}

std::string ControlText::marked(std::string_view text, const std::vector<std::string>& allowed) const {
    const auto starts_with_name = [&](size_t length) {
        const std::string_view name = text.substr(0, length);
        return names_.count(name) > 0 && std::find(allowed.begin(), allowed.end(), name) == allowed.end();
    };
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
        const size_t length = first_character_length(text);
        result += text.substr(0, length);
        if (first_bytes_[static_cast<unsigned char>(text.front())] &&
            std::any_of(lengths_.begin(), lengths_.end(), starts_with_name)) {
            result += mark;
        }
        text.remove_prefix(length);
    }
    return result;
}

std::string ControlText::unmarked(std::string_view text) {
    std::string result;
    for (const std::string_view run : runs_of(text)) {
        result += run;
    }
    return result;
}

Tokens ControlText::tokenize(std::string_view marked_text) const {
    const std::vector<std::string_view> runs = runs_of(marked_text);
    Tokens tokens = vocabulary_.tokenize(runs.front());
    // Some tokenizers put a space before any text. A line break takes that space, and is then left out.
    const Tokens line_break = runs.size() > 1 ? vocabulary_.tokenize("\n") : Tokens();
    for (size_t index = 1; index < runs.size(); ++index) {
        Tokens more = vocabulary_.tokenize("\n" + std::string(runs[index]));
        if (std::mismatch(line_break.begin(), line_break.end(), more.begin(), more.end()).first == line_break.end()) {
            more.erase(more.begin(), more.begin() + count(line_break));
        } else {
            more = vocabulary_.tokenize(runs[index]);
        }
        tokens.insert(tokens.end(), more.begin(), more.end());
    }
    return tokens;
}

Pieces ControlText::pieces(std::string_view marked_text) const {
    Pieces pieces;
    for (std::string_view run : runs_of(marked_text)) {
        for (const Token token : vocabulary_.tokenize(run)) {
            const std::string_view name = vocabulary_.spelling(token);
            const size_t start = vocabulary_.is_special(token) ? run.find(name) : std::string_view::npos;
            if (start != std::string_view::npos) {
                pieces.push_back({no_token, std::string(run.substr(0, start))});
                pieces.push_back({token, std::string(name)});
                run.remove_prefix(start + name.size());
            }
        }
        pieces.push_back({no_token, std::string(run)});
    }
    return pieces;
}

} // namespace kcpp
