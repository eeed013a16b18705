// Turns what a request brings into the tokens that the model reads.
#pragma once

#include "adapter/runner/model.h"

#include <string>
#include <variant>

namespace kcpp {

using PromptSource = std::variant<std::string, Tokens, Chat>;

// Read in this order. On overflow the body loses its front, then the memory does; the rest stays.
struct PromptParts {
    Tokens opening;
    Tokens memory;
    Tokens body;
    Tokens closing;

    Tokens joined() const;
};

struct Prompt {
    Tokens tokens;
    int trimmed_tokens = 0;
    int trimmed_messages = 0;
    int pinned = 0;                  // leading tokens that must stay: the opening, memory, system message and tools
    std::vector<int> message_starts; // of a chat, ascending; a message that its template rewrites may be missing
};

class PromptAssembler {
  public:
    PromptAssembler(const Model& model, bool no_bos_token);

    // Throws InvalidArgument for a token id outside the vocabulary, or a chat that does not render.
    PromptParts assemble(const PromptSource& source, const std::string& memory) const;
    // Makes the parts ask for the text between them and `suffix`, which keeps at most a quarter of the context.
    void add_suffix(PromptParts& parts, const std::string& suffix, bool suffix_first, int context_size) const;
    // Trims the parts to leave room for the reply. The result is never empty.
    Prompt fit(PromptParts parts, int context_size, int max_length) const;

  private:
    PromptParts assemble_text(std::string memory, std::string text, bool is_templated) const;
    PromptParts open_with_bos(PromptParts parts, bool even_if_absent) const;

    const Model& model_;
    const Vocabulary& vocabulary_;
    bool add_bos_;
    bool is_glm_;
    bool needs_thought_channel_;
};

} // namespace kcpp
