#pragma once

#include "adapter/chat/history.h"
#include "adapter/chat/template_library.h"

namespace kcpp {

// One request's chat, checked, repaired and rendered. All of its text has the marks of ControlText.
class Conversation {
  public:
    // Throws InvalidArgument.
    Conversation(const Chat& chat, const TemplateLibrary& library);

    const Messages& messages() const { return messages_; }
    std::string prompt() const { return rendered_.prompt.str(); }
    // Drops the messages before one of resumption_points(), and says how many those were.
    int resume_at(int point);

    const ChatTemplate& chat_template() const { return *template_; }
    const ControlText& control_text() const { return control_text_; }
    // `none` if there are no tools.
    ToolChoice tool_choice() const { return tool_choice_; }
    bool allows_parallel_calls() const { return inputs_.parallel_tool_calls; }
    bool separates_reasoning() const { return inputs_.reasoning_format != COMMON_REASONING_FORMAT_NONE; }
    // Whether the prompt ends inside a turn of the assistant's.
    bool awaits_reply() const { return is_continued() || inputs_.add_generation_prompt; }
    // The answer's start, if the request brought one.
    std::string prefill() const { return is_continued() ? inputs_.messages.back().content : ""; }

    // Whether the reply is read by plain_syntax, not as the template says. `tags` are those in force.
    bool has_plain_syntax(const ThinkingTags& tags) const;
    // How to constrain and parse the reply, were the tool choice this one.
    common_chat_params reply_syntax(ToolChoice tool_choice, const ThinkingTags& tags) const;

  private:
    bool is_continued() const { return inputs_.continue_final_message != COMMON_CHAT_CONTINUATION_NONE; }
    void choose_tools(const Chat& chat);
    void read_variables(const std::string& json);
    void open_last_turn();
    Messages with_tools_as_text() const;
    void render();

    const ControlText& control_text_;
    Tools tools_;
    std::shared_ptr<const ChatTemplate> template_;
    Messages messages_; // as the request has them
    ToolChoice tool_choice_;
    common_chat_templates_inputs inputs_; // as the template gets them
    common_chat_params rendered_;
};

} // namespace kcpp
