#include "adapter/chat/chat_template.h"

#include "llama.cpp/template_hook/budget.h"

#include <chat.h>

#include <optional>

namespace kcpp {
namespace {

constexpr int most_template_seconds = 5;
constexpr int most_template_repeats = 100'000; // as in Jinja's own sandbox, where templates are written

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

// Given an end token, llama.cpp misreads the call syntax of Mistral Small 3.2 and demands "[ARGS]" twice. So that
// template gets its end token through a variable, which only a real chat sets.
constexpr const char* misread_with_end_token = "[CALL_ID]";
constexpr const char* late_end_token = "{%- set eos_token = late_eos_token if late_eos_token is defined else '' %}";

common_chat_templates_inputs greeting() {
    common_chat_templates_inputs inputs;
    inputs.messages.emplace_back().role = "user";
    inputs.messages.back().content = "Hello";
    inputs.reasoning_format = COMMON_REASONING_FORMAT_AUTO;
    return inputs;
}

// common_chat_templates_init throws a copy of this error that has lost its message.
std::optional<std::string> syntax_error_in(const std::string& source) {
    try {
        const common_chat_template parsed(source, "", "");
    } catch (const std::exception& error) {
        return error.what();
    }
    return std::nullopt;
}

} // namespace

std::string cause_of(const std::exception& error) {
    const std::string message = error.what();
    const std::string lines = string_strip(message.substr(0, message.find("; tools = ")));
    return lines.substr(lines.rfind('\n') + 1);
}

ChatTemplate::ChatTemplate(const std::string& source, const Vocabulary& vocabulary) {
    const auto spelled = [&](Token token) { return std::string(token == no_token ? "" : vocabulary.spelling(token)); };
    const std::string eos = spelled(vocabulary.special_tokens().eos);
    std::string text = source.empty() ? "chatml" : source;
    if (source.find(misread_with_end_token) != std::string::npos) {
        text.insert(0, late_end_token);
        late_eos_json_ = common_json::make(eos).dump_safe();
    }
    const TemplateBudget budget(most_template_seconds, most_template_repeats);
    try {
        auto templates = common_chat_templates_init(nullptr, text, spelled(vocabulary.special_tokens().bos), eos);
        common_chat_templates_set_specials(templates.get(), special_tokens_of(vocabulary));
        templates_ = std::move(templates);
    } catch (const std::exception& error) {
        parse_failure_ = string_strip(syntax_error_in(text).value_or(error.what()));
        parse_failure_ = parse_failure_.substr(0, parse_failure_.find('\n'));
        return;
    }
    try_plain_chat();
    try_tools();
    is_too_slow_ = budget.is_spent();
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
        inputs.messages.emplace_back().role = "assistant";
        inputs.messages.back().tool_calls.push_back({"trial_tool", R"({"text":"trial text"})", "123456789"});
        inputs.messages.emplace_back().role = "tool";
        inputs.messages.back().content = "Done";
        inputs.messages.back().tool_name = "trial_tool";
        inputs.messages.back().tool_call_id = "123456789";
        shows_calls_ = has_call_syntax_ && apply(inputs).prompt.str().find("trial text") != std::string::npos;
    } catch (const std::exception&) {
        shows_calls_ = false;
    }
}

common_chat_params ChatTemplate::apply(common_chat_templates_inputs inputs) const {
    if (!late_eos_json_.empty()) {
        inputs.chat_template_kwargs["late_eos_token"] = late_eos_json_;
    }
    const TemplateBudget budget(most_template_seconds, most_template_repeats);
    const auto require_time = [&] {
        if (is_too_slow_ || budget.is_spent()) {
            throw SlowTemplate("messages", "the chat template takes more than " +
                                               std::to_string(most_template_seconds) + " s to render them");
        }
    };
    require_time();
    try {
        common_chat_params rendered = common_chat_templates_apply(templates_.get(), inputs);
        require_time(); // llama.cpp passes over the errors of some of its renderings
        return rendered;
    } catch (const std::exception& error) {
        require_time();
        const std::string cause = cause_of(error);
        if (const size_t start = cause.find("JSON schema error"); start != std::string::npos) {
            throw InvalidArgument("tools", cause.substr(start));
        }
        throw InvalidArgument("messages", "the chat template refused them: " + cause);
    }
}

} // namespace kcpp
