#include "adapter/sampling/grammar/grammar_cache.h"

namespace kcpp {

std::shared_ptr<Grammar> GrammarCache::compile(const GrammarSource& source) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Grammar> grammar = find(source);
    if (!grammar) {
        // A large grammar must not hold up other requests, one of which may meanwhile compile the same.
        lock.unlock();
        auto compiled = std::make_shared<Grammar>(source, index(), budgets_);
        lock.lock();
        grammar = find(source);
        if (!grammar) {
            grammar = std::move(compiled);
            entries_.push_front({source, grammar});
        }
    }
    trim();
    return grammar;
}

std::shared_ptr<const grammars::VocabularyIndex> GrammarCache::index() {
    const std::scoped_lock lock(index_mutex_);
    if (!index_) {
        index_ = std::make_shared<grammars::VocabularyIndex>(vocabulary_);
    }
    return index_;
}

std::shared_ptr<Grammar> GrammarCache::find(const GrammarSource& source) {
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return entry.source.text == source.text && entry.source.is_schema == source.is_schema &&
               entry.source.root == source.root && entry.source.triggers == source.triggers &&
               entry.source.trigger_patterns == source.trigger_patterns &&
               entry.source.spelled_tokens == source.spelled_tokens;
    });
    if (found == entries_.end()) {
        return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found);
    return found->grammar;
}

// The latest always stays.
void GrammarCache::trim() {
    size_t bytes = 0;
    int kept = 0;
    for (const Entry& entry : entries_) {
        bytes += entry.grammar->bytes();
        if (kept > 0 && (kept == budgets_.cached_grammars || bytes > budgets_.cached_bytes)) {
            break;
        }
        ++kept;
    }
    entries_.resize(kept);
}

} // namespace kcpp
