#include "adapter/reply/thinking.h"

#include "adapter/text/utf8.h"

namespace kcpp {

Thinking::Thinking(const Vocabulary& vocabulary, ThinkingTags tags, int budget, const std::string& message)
    : vocabulary_(vocabulary), tags_(std::move(tags)), budget_(budget), longest_tag_(tags_.start.size()) {
    for (const std::string& end : tags_.ends) {
        longest_tag_ = std::max(longest_tag_, end.size());
    }
    if (budget_ >= 0) {
        closing_ = vocabulary_.tokenize(message + tags_.ends.front());
    }
}

ThinkingState Thinking::after_prompt(const Tokens& prompt) const {
    // A tag that an earlier turn merely mentions opens nothing.
    const auto turn =
        std::find_if(prompt.rbegin(), prompt.rend(), [&](Token token) { return vocabulary_.is_end(token); });
    ThinkingState state;
    std::for_each(turn.base(), prompt.end(), [&](Token token) { read(state, vocabulary_.spelling(token)); });
    return state;
}

ThinkingState Thinking::after_turn_start(const Pieces& turn) const {
    ThinkingState state;
    for (const Piece& piece : turn) {
        read(state, piece.text);
    }
    return state;
}

std::string_view Thinking::after_first_block(std::string_view text) const {
    for (const std::string& end : tags_.ends) {
        if (const size_t found = text.find(end); found != std::string_view::npos) {
            return text.substr(found + end.size());
        }
    }
    return text;
}

Token Thinking::forced_token(const ThinkingState& state) const {
    const bool is_inside_character = whole_utf8_length(state.tail) != state.tail.size();
    const bool is_due =
        state.open && budget_ >= 0 && state.used >= budget_ && (state.forced > 0 || !is_inside_character);
    return is_due && state.forced < count(closing_) ? closing_[state.forced] : no_token;
}

std::string_view Thinking::advance(ThinkingState& state, Token token, bool was_forced) const {
    state.used += state.open ? 1 : 0;
    const std::string_view closed_by = read(state, vocabulary_.spelling(token));
    state.forced = was_forced && state.open ? state.forced + 1 : 0;
    return closed_by;
}

std::string_view Thinking::read(ThinkingState& state, std::string_view text) const {
    const auto ends_with = [&](const std::string& tag) {
        return state.tail.size() >= tag.size() &&
               state.tail.compare(state.tail.size() - tag.size(), tag.size(), tag) == 0;
    };
    std::string_view closed_by;
    for (const char byte : text) {
        state.tail += byte;
        const auto end = std::find_if(tags_.ends.begin(), tags_.ends.end(), ends_with);
        if (state.open ? end != tags_.ends.end() : ends_with(tags_.start)) {
            closed_by = state.open ? *end : std::string_view();
            state.open = !state.open;
            state.tail.clear();
        }
    }
    constexpr size_t longest_character = 4;
    state.tail.erase(0, state.tail.size() - std::min(state.tail.size(), std::max(longest_tag_, longest_character)));
    return closed_by;
}

} // namespace kcpp
