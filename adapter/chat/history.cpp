#include "adapter/chat/history.h"

#include <common.h>

namespace kcpp {
namespace {

int last_user_message_before(const Messages& messages, int end) {
    int index = end - 1;
    while (index >= 0 && messages[index].role != "user") {
        --index;
    }
    return index;
}

// The last place before `end` where the text stands as whole words.
size_t find_last_words(std::string_view whole, std::string_view text, size_t end) {
    const auto is_inside_word = [&](size_t offset) {
        return offset > 0 && offset < whole.size() &&
               std::isalnum(static_cast<unsigned char>(whole[offset - 1])) != 0 &&
               std::isalnum(static_cast<unsigned char>(whole[offset])) != 0;
    };
    size_t found = whole.substr(0, end).rfind(text);
    while (found != std::string_view::npos && (is_inside_word(found) || is_inside_word(found + text.size()))) {
        found = found == 0 ? std::string_view::npos : whole.rfind(text, found - 1);
    }
    return found;
}

} // namespace

int leading_system_messages(const Messages& messages) {
    return static_cast<int>(std::find_if_not(messages.begin(), messages.end(), is_system) - messages.begin());
}

std::vector<int> resumption_points(const Messages& messages) {
    const int last_user = last_user_message_before(messages, count(messages));
    std::vector<int> points;
    for (int index = leading_system_messages(messages) + 1; index < count(messages); ++index) {
        if (messages[index].role == "user" || (messages[index].role == "assistant" && index > last_user + 1)) {
            points.push_back(index);
        }
    }
    return points;
}

void resume_at(Messages& messages, int point) {
    const int kept = leading_system_messages(messages);
    const int question = last_user_message_before(messages, point + 1);
    if (question >= 0 && question < point) {
        std::swap(messages[question], messages[--point]);
    }
    messages.erase(messages.begin() + kept, messages.begin() + point);
}

// From the end, so that the system text and the tools cannot be mistaken for a message.
std::vector<int> locate_messages(const Messages& messages, const Tokens& tokens, int first,
                                 const Vocabulary& vocabulary, const PromptMedia& media) {
    constexpr size_t longest_header = 96;
    constexpr size_t bytes_worth_searching = size_t{1} << 28U;
    std::string spelled;
    std::vector<size_t> offsets;
    const auto spell_up_to = [&](int limit) {
        for (int index = first + count(offsets); index < limit; ++index) {
            offsets.push_back(spelled.size());
            spelled += vocabulary.spelling(tokens[index]);
        }
    };
    for (const PromptMedia::Extent& extent : media.extents_in(tokens)) {
        if (extent.begin >= first) {
            spell_up_to(extent.begin);
            offsets.push_back(spelled.size());
            spelled += mark_of(*extent.media);
            offsets.resize(extent.end - first, spelled.size());
        }
    }
    spell_up_to(count(tokens));
    std::vector<int> starts(messages.size(), -1);
    size_t end = spelled.size();
    // A text that the template left out, such as old thinking, costs a search of all that comes before.
    size_t bytes_for_misses = std::max(bytes_worth_searching, spelled.size());
    for (int index = count(messages) - 1; index >= 0 && bytes_for_misses >= end; --index) {
        const common_chat_msg& message = messages[index];
        std::string text = string_strip(ControlText::unmarked(message.content));
        text = text.empty() && !message.tool_calls.empty() ? message.tool_calls.front().name : text;
        const size_t found = text.empty() ? std::string::npos : find_last_words(spelled, text, end);
        if (found == std::string::npos) {
            bytes_for_misses -= text.empty() ? 0 : end;
            continue;
        }
        // The message's header belongs to it, if the end of the turn before shows where that begins.
        int start = static_cast<int>(std::upper_bound(offsets.begin(), offsets.end(), found) - offsets.begin()) - 1;
        int header = start;
        while (header > 0 && !vocabulary.is_end(tokens[first + header - 1]) &&
               found - offsets[header] < longest_header) {
            --header;
        }
        if (header == 0 ? index == 0 : vocabulary.is_end(tokens[first + header - 1])) {
            start = header;
        }
        starts[index] = first + start;
        end = offsets[start];
    }
    return starts;
}

} // namespace kcpp
