// Turns texts into what an embedding model or a reranker reads.
#pragma once

#include "adapter/runner/runner.h"

#include <llama.h>

namespace kcpp {

// One input. It attends to no other.
struct Passage {
    Tokens tokens;
    int second_from = to_the_end; // where the second text of a pair starts
    int truncated = 0;            // tokens that did not fit
};

// Safe to use from many threads at once. A passage that is too long loses the end of its text, but not the tokens
// that close it, which many models take their vector from.
class PassageMaker {
  public:
    PassageMaker(const llama_model& model, int limit);

    Passage from_text(const std::string& text) const;
    // Throws InvalidArgument.
    Passage from_tokens(Tokens tokens) const;
    Passage from_pair(const std::string& query, const std::string& document) const;

  private:
    Passage fitted(Tokens tokens, int closing) const;
    Passage from_template(const std::string& query, const std::string& document) const;
    bool closes(Token token) const;

    const llama_vocab* vocabulary_;
    const char* pair_template_; // may be null
    int limit_;
};

} // namespace kcpp
