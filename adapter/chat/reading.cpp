#include "adapter/chat/reading.h"

#include "adapter/chat/chat_template.h"
#include "adapter/text/json_size.h"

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

} // namespace

void require_chat_json(const std::string& json, const char* field) {
    require_json_within(json, {200, 20'000, 50'000'000, 250'000'000}, field);
}

Messages read_messages(const std::string& json, const ControlText& control_text, const ThinkingTags& tags) {
    require_chat_json(json, "messages");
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
            require_chat_json(call.arguments, "messages");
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
    require_chat_json(json, "tools");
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

} // namespace kcpp
