#include "adapter/chat/history.h"

#include "adapter/chat/chat_template.h"

#include <map>

namespace kcpp {
namespace {

std::string text_of(const common_chat_msg& message) {
    for (const common_chat_msg_content_part& part : message.content_parts) {
        if (part.type != "text") {
            throw InvalidArgument("messages", "content of the type \"" + part.type + "\" is not supported");
        }
    }
    return message.render_content("\n");
}

// An escape could hide a control token's name until the template has parsed the arguments.
std::string without_escapes(const std::string& arguments) {
    if (arguments.find("\\u") == std::string::npos) {
        return string_strip(arguments).empty() ? "{}" : arguments;
    }
    const common_json parsed = common_json::parse_no_throw(arguments);
    return parsed.is_discarded() ? arguments : parsed.dump();
}

// Clients send back what they received, a null for each unused field included.
common_json without_nulls(common_json messages) {
    for (common_json& message : messages) {
        for (const char* field : {"tool_calls", "reasoning_content", "name", "tool_call_id"}) {
            if (message.is_object() && message.contains(field) && message.at(field).is_null()) {
                message.erase(field);
            }
        }
    }
    return messages;
}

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

Messages read_messages(const std::string& json, const ControlText& control_text, const ThinkingTags& tags) {
    Messages messages;
    try {
        messages = common_chat_msgs_parse_oaicompat(without_nulls(common_json::parse(json)));
    } catch (const std::exception& error) {
        throw InvalidArgument("messages", cause_of(error));
    }
    if (messages.empty()) {
        throw InvalidArgument("messages", "a chat needs at least one message");
    }
    // The assistant's own thinking tags are markup, unless the closing one also closes turns.
    const bool has_tag_tokens = control_text.vocabulary().tokenize(tags.start).size() == 1;
    const std::vector<std::string> own_tags{tags.start, tags.ends.front()};
    std::map<std::string, std::string> names_by_id;
    for (common_chat_msg& message : messages) {
        message.role = message.role == "function" ? "tool" : control_text.marked(message.role);
        message.content = message.role == "assistant" && has_tag_tokens
                              ? control_text.marked(text_of(message), own_tags)
                              : control_text.marked(text_of(message));
        message.content_parts.clear();
        for (std::string* text : {&message.reasoning_content, &message.tool_name, &message.tool_call_id}) {
            *text = control_text.marked(*text);
        }
        for (common_chat_tool_call& call : message.tool_calls) {
            call = {control_text.marked(call.name), control_text.marked(without_escapes(call.arguments)),
                    control_text.marked(call.id)};
            names_by_id[call.id] = call.name;
        }
        if (message.role == "tool" && message.tool_name.empty()) {
            message.tool_name = names_by_id[message.tool_call_id];
        }
    }
    return messages;
}

Tools read_tools(const std::string& json, const ControlText& control_text) {
    Tools tools;
    try {
        tools = json.empty() ? Tools() : common_chat_tools_parse_oaicompat(common_json::parse(json));
    } catch (const std::exception& error) {
        throw InvalidArgument("tools", cause_of(error));
    }
    std::set<std::string> names;
    for (common_chat_tool& tool : tools) {
        if (tool.name.empty() || control_text.marked(tool.name) != tool.name || !names.insert(tool.name).second) {
            throw InvalidArgument("tools", "each needs a plain name of its own, and \"" + tool.name + "\" is none");
        }
        const common_json parameters =
            common_chat_tool_parameters(common_json{{"parameters", common_json::parse(tool.parameters)}});
        if (!parameters.is_object()) {
            throw InvalidArgument("tools", "the parameters of \"" + tool.name + "\" must be a JSON Schema object");
        }
        tool.description = control_text.marked(tool.description);
        tool.parameters = control_text.marked(parameters.dump());
    }
    return tools;
}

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
    for (int index = count(messages) - 1; index >= 0; --index) {
        const common_chat_msg& message = messages[index];
        std::string text = string_strip(ControlText::unmarked(message.content));
        text = text.empty() && !message.tool_calls.empty() ? message.tool_calls.front().name : text;
        const size_t found = text.empty() ? std::string::npos : find_last_words(spelled, text, end);
        if (found == std::string::npos) {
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
