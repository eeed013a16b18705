#include "adapter/chat/chat_template.h"

#include <chat.h>

namespace kcpp {
namespace {

common_peg_tokens special_tokens_of(const Vocabulary& vocabulary) {
    common_peg_tokens specials;
    for (Token token = 0; token < vocabulary.size(); ++token) {
        if (vocabulary.is_special(token)) {
            const std::string text(vocabulary.spelling(token));
            const auto kind =
                vocabulary.piece(token).empty() ? LLAMA_TOKEN_ATTR_CONTROL : LLAMA_TOKEN_ATTR_USER_DEFINED;
            specials.ids.emplace(text, token);
            specials.tokens.emplace(token, common_peg_token{text, kind});
        }
    }
    return specials;
}

common_chat_templates_inputs greeting() {
    common_chat_templates_inputs inputs;
    inputs.messages.emplace_back().role = "user";
    inputs.messages.back().content = "Hello";
    inputs.reasoning_format = COMMON_REASONING_FORMAT_AUTO;
    return inputs;
}

} // namespace

std::string cause_of(const std::exception& error) {
    const std::string message = error.what();
    const std::string lines = string_strip(message.substr(0, message.find("; tools = ")));
    return lines.substr(lines.rfind('\n') + 1);
}

ChatTemplate::ChatTemplate(const std::string& source, const Vocabulary& vocabulary) {
    const auto spelled = [&](Token token) { return std::string(token == no_token ? "" : vocabulary.spelling(token)); };
    try {
        auto templates = common_chat_templates_init(nullptr, source.empty() ? "chatml" : source,
                                                    spelled(vocabulary.special_tokens().bos),
                                                    spelled(vocabulary.special_tokens().eos));
        common_chat_templates_set_specials(templates.get(), special_tokens_of(vocabulary));
        templates_ = std::move(templates);
    } catch (const std::exception& error) {
        parse_failure_ = string_strip(error.what());
        parse_failure_ = parse_failure_.substr(0, parse_failure_.find('\n'));
        return;
    }
    try_plain_chat();
    try_tools();
}

void ChatTemplate::try_plain_chat() {
    try {
        const common_chat_params found = apply(greeting());
        thinks_ = found.supports_thinking;
        const std::string start = string_strip(found.thinking_start_tag);
        std::vector<std::string> ends = found.thinking_end_tags;
        // Templates count the line breaks around a tag as part of it, but a model may write others.
        std::transform(ends.begin(), ends.end(), ends.begin(), string_strip);
        ends.erase(std::remove(ends.begin(), ends.end(), ""), ends.end());
        if (!start.empty() && !ends.empty()) {
            thinking_tags_ = {start, ends};
        }
        const common_chat_input answer("Hi");
        is_plain_ = !thinks_ && common_chat_peg_parse(found.parser, answer, false, found).content == answer.text;
    } catch (const std::exception&) {
        is_plain_ = false;
    }
}

void ChatTemplate::try_tools() {
    common_chat_templates_inputs inputs = greeting();
    inputs.tools.push_back({"trial_tool", "Does nothing.",
                            R"({"type":"object","properties":{"text":{"type":"string","description":"Any text."}}})"});
    inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
    try {
        const common_chat_params found = apply(inputs);
        has_call_syntax_ = found.grammar.find(inputs.tools.front().name) != std::string::npos;
        describes_tools_ = found.prompt.str().find(inputs.tools.front().name) != std::string::npos;
    } catch (const std::exception&) {
        has_call_syntax_ = false;
    }
}

common_chat_params ChatTemplate::apply(const common_chat_templates_inputs& inputs) const {
    try {
        return common_chat_templates_apply(templates_.get(), inputs);
    } catch (const std::exception& error) {
        throw InvalidArgument("messages", "the chat template refused them: " + cause_of(error));
    }
}

} // namespace kcpp
