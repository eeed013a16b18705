#include "adapter/chat/history_repair.h"

#include "adapter/chat/plain_syntax.h"

namespace kcpp {
namespace {

void merge_neighbours(Messages& messages) {
    Messages merged;
    for (common_chat_msg& message : messages) {
        if (merged.empty() || merged.back().role != message.role || message.role == "tool") {
            merged.push_back(std::move(message));
            continue;
        }
        common_chat_msg& first = merged.back();
        append_paragraph(first.content, message.content);
        append_paragraph(first.reasoning_content, message.reasoning_content);
        first.tool_calls.insert(first.tool_calls.end(), message.tool_calls.begin(), message.tool_calls.end());
    }
    messages = std::move(merged);
}

// Mistral's templates want nine letters or digits. The same id must give the same result, for the cache's sake.
void shorten_call_ids(Messages& messages) {
    const auto shorten = [](std::string& id) {
        id = string_format("%09zx", std::hash<std::string>()(id)).substr(0, 9);
    };
    for (common_chat_msg& message : messages) {
        if (message.role == "tool") {
            shorten(message.tool_call_id);
        }
        for (common_chat_tool_call& call : message.tool_calls) {
            shorten(call.id);
        }
    }
}

// A late system message stays where it is, since its place is part of its meaning.
void use_usual_roles(Messages& messages) {
    const int leading = leading_system_messages(messages);
    for (int index = 0; index < count(messages); ++index) {
        std::string& role = messages[index].role;
        if (role != "assistant" && role != "tool") {
            role = index < leading ? "system" : "user";
        }
    }
    merge_neighbours(messages);
    shorten_call_ids(messages);
}

void begin_with_user(Messages& messages) {
    const auto first = messages.begin() + leading_system_messages(messages);
    if (first == messages.end() || first->role != "user") {
        messages.emplace(first)->role = "user";
    }
}

void fold_system_into_user(Messages& messages) {
    messages.front().role = "user";
    merge_neighbours(messages);
}

void write_calls_as_text(Messages& messages) {
    plain_syntax::write_calls_and_results(messages);
    merge_neighbours(messages);
}

void change_nothing(Messages& /*messages*/) {}

// Templates trim, quote and escape what they show, and take switches such as /no_think out of it.
std::string first_line_of(const std::string& text) {
    const std::string stripped = string_strip(text);
    const auto is_end = [](unsigned char byte) { return byte < ' ' || byte == '/'; };
    return {stripped.begin(), std::find_if(stripped.begin(), stripped.end(), is_end)};
}

std::string letters_of(std::string text) {
    const auto is_other = [](unsigned char byte) { return byte < 0x80 && std::isalnum(byte) == 0; };
    text.erase(std::remove_if(text.begin(), text.end(), is_other), text.end());
    return text;
}

} // namespace

const std::array<Repair, 5> history_repairs = {change_nothing, use_usual_roles, begin_with_user, fold_system_into_user,
                                               write_calls_as_text};

bool shows_all_text(const std::string& prompt, const Messages& messages) {
    const std::string shown = letters_of(prompt);
    size_t offset = 0;
    return std::all_of(messages.begin(), messages.end(), [&](const common_chat_msg& message) {
        const std::string wanted = message.role == "assistant" ? "" : letters_of(first_line_of(message.content));
        // Most templates keep the order, and then the search is short.
        offset = shown.find(wanted, offset);
        offset = offset == std::string::npos ? shown.find(wanted) : offset;
        return offset != std::string::npos;
    });
}

void append_paragraph(std::string& text, const std::string& more) {
    text += text.empty() || more.empty() ? more : "\n\n" + more;
}

} // namespace kcpp
