#pragma once

#include "adapter/sampling/grammar/grammar.h"

#include <list>
#include <mutex>

namespace kcpp {

// Keeps a model's last few grammars, since clients send the same one with each request. Safe to use from many threads.
// The vocabulary must outlive the grammars.
class GrammarCache {
  public:
    explicit GrammarCache(const Vocabulary& vocabulary, const grammars::Budgets& budgets = {})
        : vocabulary_(vocabulary), budgets_(budgets) {}

    // Throws InvalidArgument with the field "grammar", "json_schema", "grammar_root" or "grammar_triggers".
    std::shared_ptr<Grammar> compile(const GrammarSource& source);

  private:
    struct Entry {
        GrammarSource source;
        std::shared_ptr<Grammar> grammar;
    };

    std::shared_ptr<const grammars::VocabularyIndex> index();
    // These two need mutex_.
    std::shared_ptr<Grammar> find(const GrammarSource& source);
    void trim();

    const Vocabulary& vocabulary_;
    grammars::Budgets budgets_;
    std::mutex index_mutex_;
    std::shared_ptr<const grammars::VocabularyIndex> index_;
    std::mutex mutex_;
    std::list<Entry> entries_; // the latest first
};

} // namespace kcpp
