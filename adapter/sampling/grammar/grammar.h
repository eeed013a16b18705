#pragma once

#include "adapter/sampling/grammar/trigger_finder.h"
#include "adapter/sampling/grammar/vocabulary_index.h"

#include <atomic>
#include <map>
#include <optional>
#include <regex>

namespace kcpp {

struct GrammarSource {
    GrammarSource() = default;
    GrammarSource(std::string source, bool schema, std::string root_rule, std::vector<std::string> trigger_texts)
        : text(std::move(source)), is_schema(schema), root(std::move(root_rule)), triggers(std::move(trigger_texts)) {}

    std::string text; // GBNF, or a JSON Schema
    bool is_schema = false;
    std::string root = "root"; // for GBNF
    // If there are any, the grammar is lazy: it applies from the start of the first of these texts to be completed in
    // the output, that text included. A control token's spelling counts.
    std::vector<std::string> triggers;
    // As triggers, but ECMAScript patterns, which apply from their first group that matched. Only templates give these.
    std::vector<std::string> trigger_patterns;
    Tokens spelled_tokens; // ascending; control tokens that count as their spelling, where others match no text
    std::string field;     // to blame for an error, if the grammar was made from another

    bool is_lazy() const { return !triggers.empty() || !trigger_patterns.empty(); }
};

// Where one reply stands in its grammar. Cheap to copy, on any thread, and valid for as long as its Grammar.
// Two states are equal whenever their parser stacks are, by whichever tokens they were reached.
class GrammarState {
  public:
    bool awaits_trigger() const { return search_ >= 0; }
    bool operator==(const GrammarState& other) const { return key() == other.key(); }
    bool operator!=(const GrammarState& other) const { return key() != other.key(); }
    bool operator<(const GrammarState& other) const { return key() < other.key(); }

  private:
    friend class Grammar;
    using Key = std::tuple<uintptr_t, uintptr_t, uint32_t, int>;
    Key key() const {
        return {reinterpret_cast<uintptr_t>(stacks_.get()), reinterpret_cast<uintptr_t>(after_token_rule_.get()),
                reader_.key(), search_};
    }

    std::shared_ptr<grammars::StackSet> stacks_;
    std::shared_ptr<grammars::StackSet> after_token_rule_;
    grammars::Utf8Reader reader_;
    int search_ = -1;
};

// Shared by the requests that use the same source. start() and bytes() may be called on any thread, the rest on one
// only. Those throw std::runtime_error when a budget is passed, which leaves the grammar fit for other requests.
class Grammar {
  public:
    // Throws InvalidArgument. GrammarCache is the way to get one.
    Grammar(const GrammarSource& source, std::shared_ptr<const grammars::VocabularyIndex> index,
            const grammars::Budgets& budgets);

    GrammarState start() const { return start_; }
    // The tokens that advance() accepts, and the end tokens if can_end() or if a token rule asks for one last.
    // Null, for all tokens, while a lazy grammar waits and no token can both complete a trigger and break the grammar.
    // Valid until the next call on this object.
    const TokenMask* allowed(const GrammarState& state);
    // Throws std::invalid_argument for an end token or one that is not allowed.
    GrammarState advance(const GrammarState& state, Token token);
    // Empty if the text does not fit. Text matches no token rule, except as part of a trigger.
    std::optional<GrammarState> advance(const GrammarState& state, std::string_view text);
    // The same for the end of a prompt, in which any token can stand for its text.
    std::optional<GrammarState> advance(const GrammarState& state, const Pieces& pieces);
    // Where a lazy grammar stands if a pattern triggers it in the latest text. `^` matches at `reply_start`.
    std::optional<GrammarState> after_pattern(std::string_view latest, size_t reply_start);
    bool has_patterns() const { return !patterns_.empty(); }
    // True while a lazy grammar waits.
    bool can_end(const GrammarState& state) const;
    size_t bytes() const { return bytes_; }

  private:
    // A GrammarState that holds on to nothing, for use within one call.
    struct Cursor {
        grammars::StackSet* stacks = nullptr; // before the unfinished character, if there is one
        // A token rule that takes an unfinished character also takes the tokens that finish it, and then leads here.
        grammars::StackSet* after_token_rule = nullptr;
        grammars::Utf8Reader reader;
        int search = -1; // for a trigger; negative once the grammar applies

        bool is_waiting() const { return search >= 0; }
        bool fits() const { return is_waiting() || stacks != nullptr || after_token_rule != nullptr; }
    };
    // Renews the budgets before a call, and publishes the size after it.
    class Call;

    static Cursor cursor_at(const GrammarState& state);
    static GrammarState state_at(const Cursor& cursor);
    std::optional<GrammarState> try_token(const GrammarState& state, Token token);
    GrammarState after_trigger(const std::string& trigger);
    Cursor after_token(Cursor cursor, Token token);
    Cursor after_bytes(Cursor cursor, std::string_view bytes);
    Cursor after_search(int search, std::string_view bytes);

    std::optional<TokenMask> find_allowed(const Cursor& cursor);
    std::optional<TokenMask> allowed_while_waiting(const Cursor& cursor);
    TokenMask without_named_tokens(TokenMask mask) const;
    void add_token_rule(const grammars::TokenSet& rule, TokenMask& mask);
    void forget_masks();

    std::shared_ptr<const grammars::VocabularyIndex> index_;
    const Vocabulary& vocabulary_;
    size_t mask_budget_;
    grammars::TriggerFinder triggers_;
    std::vector<std::regex> patterns_;
    Tokens spelled_tokens_;
    grammars::Automaton automaton_;
    GrammarState start_;
    GrammarState root_; // the same, unless the grammar is lazy
    std::vector<GrammarState> after_triggers_;
    std::map<GrammarState, std::optional<TokenMask>> masks_;
    size_t mask_bytes_ = 0;
    size_t fixed_bytes_;
    std::atomic<size_t> bytes_{0};
};

} // namespace kcpp
