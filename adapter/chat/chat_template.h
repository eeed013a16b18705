#pragma once

#include "adapter/chat/chat_request.h"
#include "adapter/runner/vocabulary.h"

#include <memory>

struct common_chat_params;
struct common_chat_templates;
struct common_chat_templates_inputs;

namespace kcpp {

// No repair of the history is worth trying after this.
struct SlowTemplate : InvalidArgument {
    using InvalidArgument::InvalidArgument;
};

// One compiled Jinja template, and what trying it out has shown. Safe to use from many threads at once.
class ChatTemplate {
  public:
    // An empty source is ChatML. One that does not parse still makes an object, so that it fails chats only.
    ChatTemplate(const std::string& source, const Vocabulary& vocabulary);

    const std::string& parse_failure() const { return parse_failure_; }
    // Throws InvalidArgument for messages that the template refuses.
    common_chat_params apply(common_chat_templates_inputs inputs) const;

    // The usual ones, if the template shows none.
    const ThinkingTags& thinking_tags() const { return thinking_tags_; }
    bool thinks() const { return thinks_; }
    // A reply is the answer itself, with no markup around it.
    bool is_plain() const { return is_plain_; }
    bool has_call_syntax() const { return has_call_syntax_; }
    bool describes_tools() const { return describes_tools_; }
    bool shows_calls() const { return shows_calls_; }

  private:
    void try_plain_chat();
    void try_tools();

    std::shared_ptr<const common_chat_templates> templates_;
    std::string parse_failure_;
    std::string late_eos_json_;
    ThinkingTags thinking_tags_;
    bool is_too_slow_ = false; // even for a greeting
    bool thinks_ = false;
    bool is_plain_ = false;
    bool has_call_syntax_ = false;
    bool describes_tools_ = false;
    bool shows_calls_ = false;
};

// The cause of one of llama.cpp's errors, without the lines of a template or the JSON that it quotes.
std::string cause_of(const std::exception& error);

} // namespace kcpp
