#include "adapter/chat/conversation.h"

#include "adapter/chat/reading.h"

#include "adapter/chat/history_repair.h"
#include "adapter/chat/plain_syntax.h"

#include <optional>

namespace kcpp {
namespace {

common_chat_tool_choice for_llama(ToolChoice choice) {
    if (choice == ToolChoice::automatic) {
        return COMMON_CHAT_TOOL_CHOICE_AUTO;
    }
    return choice == ToolChoice::required ? COMMON_CHAT_TOOL_CHOICE_REQUIRED : COMMON_CHAT_TOOL_CHOICE_NONE;
}

} // namespace

Conversation::Conversation(const Chat& chat, const TemplateLibrary& library)
    : control_text_(library.control_text()), tools_(read_tools(chat.tools, control_text_)),
      template_(library.choose(chat, !tools_.empty())),
      messages_(read_messages(chat.messages, control_text_, template_->thinking_tags())),
      tool_choice_(chat.tool_choice) {
    choose_tools(chat);
    read_variables(chat.template_variables);
    inputs_.add_generation_prompt = chat.add_generation_prompt;
    inputs_.reasoning_format = chat.separate_reasoning ? COMMON_REASONING_FORMAT_AUTO : COMMON_REASONING_FORMAT_NONE;
    if (chat.continue_assistant_turn && messages_.back().role == "assistant" && messages_.back().tool_calls.empty()) {
        open_last_turn();
    }
    if (tool_choice_ == ToolChoice::required && !awaits_reply()) {
        throw InvalidArgument("tool_choice", "a call cannot be required without the generation prompt");
    }
    render();
}

void Conversation::choose_tools(const Chat& chat) {
    inputs_.parallel_tool_calls = chat.parallel_tool_calls && chat.required_tool.empty();
    if (!chat.required_tool.empty()) {
        const auto is_other = [&](const common_chat_tool& tool) { return tool.name != chat.required_tool; };
        tools_.erase(std::remove_if(tools_.begin(), tools_.end(), is_other), tools_.end());
        tool_choice_ = ToolChoice::required;
    }
    if (tools_.empty() && tool_choice_ == ToolChoice::required) {
        throw InvalidArgument("tool_choice", chat.required_tool.empty()
                                                 ? "a call is required, but there are no tools"
                                                 : "\"" + chat.required_tool + "\" is not among the tools");
    }
    tool_choice_ = tools_.empty() ? ToolChoice::none : tool_choice_;
    inputs_.tools = template_->has_call_syntax() ? tools_ : Tools();
    inputs_.tool_choice = for_llama(inputs_.tools.empty() ? ToolChoice::automatic : tool_choice_);
}

void Conversation::read_variables(const std::string& json) {
    require_chat_json(json, "template_variables");
    const common_json variables = common_json::parse_no_throw(json.empty() ? "{}" : json);
    if (!variables.is_object()) {
        throw InvalidArgument("template_variables", "must be a JSON object");
    }
    for (const auto& [name, value] : variables.items()) {
        if (name == "messages" || name == "tools" || name == "add_generation_prompt") {
            throw InvalidArgument("template_variables", "\"" + name + "\" is set by the chat itself");
        }
        if (name == "enable_thinking" && !value.is_boolean()) {
            throw InvalidArgument("template_variables", "\"enable_thinking\" must be true or false");
        }
        inputs_.chat_template_kwargs[name] = control_text_.marked(value.dump());
    }
    inputs_.enable_thinking = variables.value("enable_thinking", true);
}

void Conversation::open_last_turn() {
    common_chat_msg& last = messages_.back();
    const ThinkingTags& tags = template_->thinking_tags();
    // Left in the content, an open thinking block would follow the empty one that the template writes.
    if (template_->thinks() && last.reasoning_content.empty() && string_starts_with(last.content, tags.start) &&
        last.content.find(tags.ends.front()) == std::string::npos) {
        last.reasoning_content = std::exchange(last.content, "").substr(tags.start.size());
        last.reasoning_content = last.reasoning_content.empty() ? "\n" : last.reasoning_content;
    }
    // Any other template would drop the thinking that is to be continued.
    if (!template_->thinks() && last.content.empty() && !last.reasoning_content.empty()) {
        last.content = tags.start + std::exchange(last.reasoning_content, "");
    }
    if (!last.content.empty() || !last.reasoning_content.empty()) {
        inputs_.continue_final_message = COMMON_CHAT_CONTINUATION_AUTO;
    } else if (messages_.size() > 1) {
        messages_.pop_back();
        inputs_.add_generation_prompt = true;
    }
}

Messages Conversation::with_tools_as_text() const {
    Messages messages = messages_;
    const bool is_native = template_->has_call_syntax();
    if (!template_->shows_calls()) {
        plain_syntax::write_calls_and_results(messages);
    }
    if (tool_choice_ != ToolChoice::none && !(is_native && template_->describes_tools())) {
        plain_syntax::describe_tools(messages, tools_, /*teach_calls=*/!is_native);
    }
    return messages;
}

// Takes the mildest repair that shows all of the text or, if none does, the mildest that the template accepts.
void Conversation::render() {
    std::optional<Messages> first_accepted;
    Messages repaired = with_tools_as_text();
    inputs_.messages.clear();
    for (const Repair repair : history_repairs) {
        repair(repaired);
        if (repaired == inputs_.messages) {
            continue;
        }
        inputs_.messages = repaired;
        try {
            rendered_ = template_->apply(inputs_);
        } catch (const SlowTemplate&) {
            throw;
        } catch (const InvalidArgument&) {
            continue;
        }
        if (shows_all_text(prompt(), repaired)) {
            return;
        }
        if (!first_accepted) {
            first_accepted = repaired;
        }
    }
    // If the template accepts none, it now refuses the history as it came.
    inputs_.messages = first_accepted.value_or(with_tools_as_text());
    rendered_ = template_->apply(inputs_);
}

int Conversation::resume_at(int point) {
    const int before = count(messages_);
    kcpp::resume_at(messages_, point);
    render();
    return before - count(messages_);
}

bool Conversation::has_plain_syntax(const ThinkingTags& tags) const {
    if (tool_choice_ != ToolChoice::none) {
        return !template_->has_call_syntax();
    }
    const ThinkingTags& own = template_->thinking_tags();
    return template_->is_plain() || tags.start != own.start || tags.ends.front() != own.ends.front();
}

common_chat_params Conversation::reply_syntax(ToolChoice tool_choice, const ThinkingTags& tags) const {
    if (!has_plain_syntax(tags)) {
        if (tool_choice == tool_choice_) {
            return rendered_;
        }
        common_chat_templates_inputs inputs = inputs_;
        inputs.tool_choice = for_llama(tool_choice);
        return template_->apply(std::move(inputs));
    }
    // Of the turn's start, that syntax covers only an open thinking block and the prefill.
    const std::string& turn = rendered_.generation_prompt;
    const size_t answer_start = turn.size() - (string_ends_with(turn, prefill()) ? prefill().size() : 0);
    const size_t start = separates_reasoning() ? std::min(turn.find(tags.start), answer_start) : answer_start;
    const bool expects_thinking = template_->thinks() || turn.find(tags.start) != std::string::npos;
    try {
        common_chat_params syntax = plain_syntax::reply_syntax(
            {tools_, tool_choice, inputs_.parallel_tool_calls, tags, separates_reasoning(), expects_thinking});
        syntax.generation_prompt = turn.substr(start);
        syntax.additional_stops = rendered_.additional_stops;
        return syntax;
    } catch (const std::exception& error) {
        throw InvalidArgument("tools", cause_of(error));
    }
}

} // namespace kcpp
