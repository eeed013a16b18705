#pragma once

#include <memory>
#include <string>
#include <vector>

struct common_chat_templates;
struct llama_model;

namespace kcpp {

// As kcpp_chat in expose.h.
struct Chat {
    std::string messages_json;
    bool continue_assistant_turn = true;
};

struct ThinkingTags {
    std::string start = "<think>";
    std::vector<std::string> ends = {"</think>"}; // any of these closes a block; the first is the one to write
};

// A model's Jinja chat template. Safe to use from many threads at once.
class ChatTemplate {
  public:
    // ChatML stands in where the model has none. One that does not parse fails each chat, but not the model.
    explicit ChatTemplate(const llama_model& model);
    explicit ChatTemplate(const std::string& source);

    // Throws InvalidArgument for messages that are malformed, or that the template refuses.
    std::string render(const Chat& chat) const;
    // The usual ones, if the template shows none.
    const ThinkingTags& thinking_tags() const { return thinking_tags_; }

  private:
    ChatTemplate(const llama_model* model, const std::string& source);

    std::shared_ptr<const common_chat_templates> templates_;
    std::string parse_failure_;
    ThinkingTags thinking_tags_;
};

} // namespace kcpp
