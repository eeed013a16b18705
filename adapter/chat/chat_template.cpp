#include "adapter/chat/chat_template.h"

#include "adapter/basics.h"

#include <chat.h>

#include <algorithm>

namespace kcpp {
namespace {

// A Jinja error quotes the template over several lines, and gives the cause on its last.
std::string last_line(const std::exception& error) {
    const std::string message = string_strip(error.what());
    return message.substr(message.rfind('\n') + 1);
}

ThinkingTags thinking_tags_of(const common_chat_templates& templates) {
    common_chat_templates_inputs inputs;
    inputs.messages.emplace_back().role = "user";
    inputs.messages.back().content = "Hello";
    inputs.reasoning_format = COMMON_REASONING_FORMAT_AUTO;
    try {
        const common_chat_params found = common_chat_templates_apply(&templates, inputs);
        const std::string start = string_strip(found.thinking_start_tag);
        std::vector<std::string> ends = found.thinking_end_tags;
        // Templates count the line breaks around a tag as part of it, but a model may write others.
        std::transform(ends.begin(), ends.end(), ends.begin(), string_strip);
        ends.erase(std::remove(ends.begin(), ends.end(), ""), ends.end());
        return start.empty() || ends.empty() ? ThinkingTags() : ThinkingTags{start, ends};
    } catch (const std::exception&) {
        return {};
    }
}

} // namespace

ChatTemplate::ChatTemplate(const llama_model& model) : ChatTemplate(&model, "") {}

ChatTemplate::ChatTemplate(const std::string& source) : ChatTemplate(nullptr, source.empty() ? "chatml" : source) {}

ChatTemplate::ChatTemplate(const llama_model* model, const std::string& source) {
    try {
        templates_ = common_chat_templates_init(model, source);
        thinking_tags_ = thinking_tags_of(*templates_);
    } catch (const std::exception& error) {
        parse_failure_ = string_strip(error.what());
        parse_failure_ = parse_failure_.substr(0, parse_failure_.find('\n'));
    }
}

std::string ChatTemplate::render(const Chat& chat) const {
    if (!templates_) {
        throw InvalidArgument("messages", "this model's chat template does not parse (" + parse_failure_ +
                                              "); send a plain prompt instead");
    }
    common_chat_templates_inputs inputs;
    try {
        inputs.messages = common_chat_msgs_parse_oaicompat(common_json::parse(chat.messages_json));
    } catch (const std::exception& error) {
        throw InvalidArgument("messages", last_line(error));
    }
    if (inputs.messages.empty()) {
        throw InvalidArgument("messages", "a chat needs at least one message");
    }
    if (chat.continue_assistant_turn && inputs.messages.back().role == "assistant") {
        inputs.continue_final_message = COMMON_CHAT_CONTINUATION_AUTO;
    }
    try {
        return common_chat_templates_apply(templates_.get(), inputs).prompt.str();
    } catch (const std::exception& error) {
        throw InvalidArgument("messages", "the model's chat template refused them: " + last_line(error));
    }
}

} // namespace kcpp
