// Turns what a request brings into the tokens that the model reads.
#pragma once

#include "adapter/chat/template_library.h"
#include "adapter/media/prompt_media.h"
#include "adapter/text/overflow.h"

#include <string>
#include <variant>

namespace kcpp {

class Conversation;

using PromptSource = std::variant<std::string, Tokens, Chat>;

// Read in this order. On overflow a chat loses old turns. Any other body loses its front, and then the memory does.
struct PromptParts {
    Tokens opening;
    Tokens memory;
    Tokens body;
    Tokens closing;
    std::shared_ptr<Conversation> conversation = nullptr; // what the body is made of, if it is a chat
    PromptMedia media = {};

    Tokens joined() const;
};

struct Prompt {
    Tokens tokens;
    int trimmed_tokens = 0;
    int trimmed_messages = 0;
    int pinned = 0;                  // leading tokens that must stay: the opening, memory, system message and tools
    std::vector<int> message_starts; // of a chat, ascending; a message that its template rewrites may be missing
    PromptMedia media;
};

struct Trimming {
    int context_size = 0;
    int max_length = 0;
    int n_keep = 0;             // of a raw prompt's first tokens; -1 for as many as can be
    CutChooser* cuts = nullptr; // null cuts as little as it can
};

class PromptAssembler {
  public:
    PromptAssembler(const Model& model, bool no_bos_token);

    const TemplateLibrary& templates() const { return templates_; }
    const MediaLibrary& media() const { return media_; }
    // With the tokens of any images and sounds, and nothing before it.
    Tokens tokenize(const std::string& text) const;
    // The text of a chat's prompt. Throws InvalidArgument.
    std::string render(const Chat& chat) const;
    // Throws InvalidArgument for a token id outside the vocabulary, or a chat that does not render.
    PromptParts assemble(const PromptSource& source, const std::string& memory) const;
    // Makes the parts ask for the text between them and `suffix`, which keeps at most a quarter of the context.
    void add_suffix(PromptParts& parts, const std::string& suffix, bool suffix_first, int context_size) const;
    // Trims the parts to leave room for the reply. The result is never empty.
    // Throws ContextExceeded for a chat that is too long even with only its last turn, and for an image or a
    // sound that would have to be cut.
    Prompt fit(PromptParts parts, const Trimming& trimming) const;

  private:
    Prompt fit_chat(PromptParts parts, const Trimming& trimming) const;
    PromptParts assemble_text(std::string memory, std::string text, bool is_templated) const;
    Tokens tokenize(std::string_view text, bool is_templated, PromptMedia& found) const;
    PromptParts open_with_bos(PromptParts parts, bool even_if_absent) const;

    const Vocabulary& vocabulary_;
    TemplateLibrary templates_;
    MediaLibrary media_;
    bool add_bos_;
    bool is_glm_;
    bool needs_thought_channel_;
};

} // namespace kcpp
