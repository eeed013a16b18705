#include "adapter/sampling/grammar/grammar.h"

#include "adapter/sampling/grammar/json_schema.h"

namespace kcpp {

using namespace grammars;
using Shape = VocabularyIndex::Shape;

namespace {

std::string field_of(const GrammarSource& source) {
    if (!source.field.empty()) {
        return source.field;
    }
    return source.is_schema ? "json_schema" : "grammar";
}

Rules rules_of(const GrammarSource& source, const Vocabulary& vocabulary) {
    if (source.text.size() > max_source_bytes) {
        throw InvalidArgument(field_of(source), "it is longer than " + std::to_string(max_source_bytes) + " bytes");
    }
    if (!source.is_schema && source.field.empty()) {
        return parse_gbnf(source.text, source.root, vocabulary);
    }
    const std::string gbnf = source.is_schema ? schema_to_gbnf(source.text) : source.text;
    try {
        return parse_gbnf(gbnf, "root", vocabulary);
    } catch (const InvalidArgument& error) {
        throw InvalidArgument(field_of(source), std::string("in the grammar made from the schema, ") + error.what());
    }
}

std::shared_ptr<StackSet> hold(StackSet* set) {
    return set == nullptr ? nullptr : set->shared_from_this();
}

} // namespace

class Grammar::Call {
  public:
    explicit Call(Grammar& grammar) : grammar_(grammar) {
        grammar.automaton_.begin_call();
        if (grammar.automaton_.wants_collection()) {
            grammar.forget_masks(); // their keys hold states
            grammar.automaton_.collect();
        }
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { grammar_.bytes_ = grammar_.fixed_bytes_ + grammar_.automaton_.bytes() + grammar_.mask_bytes_; }

  private:
    Grammar& grammar_;
};

Grammar::Grammar(const GrammarSource& source, std::shared_ptr<const VocabularyIndex> index, const Budgets& budgets)
    : index_(std::move(index)), vocabulary_(index_->vocabulary()), mask_budget_(budgets.mask_bytes),
      triggers_(source.triggers), patterns_(source.trigger_patterns.begin(), source.trigger_patterns.end()),
      spelled_tokens_(source.spelled_tokens), automaton_(rules_of(source, vocabulary_), budgets),
      fixed_bytes_(source.text.size() + triggers_.bytes() + automaton_.rules().bytes()) {
    const Call call(*this);
    try {
        start_.stacks_ = hold(automaton_.start());
        for (const std::string& trigger : source.triggers) {
            after_triggers_.push_back(after_trigger(trigger));
        }
    } catch (const InvalidArgument&) {
        throw;
    } catch (const std::runtime_error& error) {
        throw InvalidArgument(field_of(source), error.what());
    }
    root_ = start_;
    if (source.is_lazy()) {
        start_ = {};
        start_.search_ = 0;
    }
}

const TokenMask* Grammar::allowed(const GrammarState& state) {
    const Call call(*this);
    auto entry = masks_.find(state);
    if (entry == masks_.end()) {
        std::optional<TokenMask> mask = find_allowed(cursor_at(state));
        if (mask_bytes_ > mask_budget_) {
            forget_masks();
        }
        mask_bytes_ += sizeof(*entry) + (mask ? mask->words().size() * sizeof(uint64_t) : 0);
        entry = masks_.emplace(state, std::move(mask)).first;
    }
    const std::optional<TokenMask>& mask = entry->second;
    return mask ? &*mask : nullptr;
}

GrammarState Grammar::advance(const GrammarState& state, Token token) {
    const auto next = vocabulary_.is_end(token) ? std::nullopt : try_token(state, token);
    if (!next) {
        throw std::invalid_argument("the grammar cannot go on with token " + std::to_string(token));
    }
    return *next;
}

std::optional<GrammarState> Grammar::try_token(const GrammarState& state, Token token) {
    const Call call(*this);
    const Cursor cursor = after_token(cursor_at(state), token);
    return cursor.fits() ? std::optional(state_at(cursor)) : std::nullopt;
}

std::optional<GrammarState> Grammar::advance(const GrammarState& state, std::string_view text) {
    const Call call(*this);
    Cursor cursor = cursor_at(state);
    for (; cursor.after_token_rule != nullptr && !text.empty(); text.remove_prefix(1)) {
        cursor = after_bytes(cursor, text.substr(0, 1));
    }
    cursor = cursor.is_waiting() ? after_search(cursor.search, text) : after_bytes(cursor, text);
    return cursor.fits() ? std::optional(state_at(cursor)) : std::nullopt;
}

std::optional<GrammarState> Grammar::advance(const GrammarState& state, const Pieces& pieces) {
    std::optional<GrammarState> reached = state;
    for (auto piece = pieces.begin(); reached && piece != pieces.end(); ++piece) {
        const auto as_token = piece->token == no_token ? std::nullopt : try_token(*reached, piece->token);
        reached = as_token ? as_token : advance(*reached, piece->text);
    }
    return reached;
}

std::optional<GrammarState> Grammar::after_pattern(std::string_view latest, size_t reply_start) {
    const char* const end = latest.data() + latest.size();
    const auto search = [&](const std::regex& pattern, size_t from) -> std::optional<GrammarState> {
        const auto flags =
            from == reply_start ? std::regex_constants::match_default : std::regex_constants::match_not_bol;
        for (std::cregex_iterator match(latest.data() + from, end, pattern, flags), none; match != none; ++match) {
            const auto group =
                std::find_if(match->begin() + 1, match->end(), [](const auto& each) { return each.matched; });
            const char* start = (group == match->end() ? match->begin() : group)->first;
            if (auto state = advance(root_, std::string_view(start, end - start))) {
                return state;
            }
        }
        return std::nullopt;
    };
    for (const std::regex& pattern : patterns_) {
        auto state = search(pattern, 0);
        state = state || reply_start == 0 || reply_start > latest.size() ? state : search(pattern, reply_start);
        if (state) {
            return state;
        }
    }
    return std::nullopt;
}

bool Grammar::can_end(const GrammarState& state) const {
    return state.search_ >= 0 || (state.stacks_ && state.stacks_->can_end && !state.reader_.is_inside_character());
}

Grammar::Cursor Grammar::cursor_at(const GrammarState& state) {
    return {state.stacks_.get(), state.after_token_rule_.get(), state.reader_, state.search_};
}

GrammarState Grammar::state_at(const Cursor& cursor) {
    GrammarState state;
    state.stacks_ = hold(cursor.stacks);
    state.after_token_rule_ = hold(cursor.after_token_rule);
    state.reader_ = cursor.reader;
    state.search_ = cursor.search;
    return state;
}

// The grammar may spell the trigger as text or name its tokens, and the model may write it either way.
GrammarState Grammar::after_trigger(const std::string& trigger) {
    Cursor cursor = after_bytes(cursor_at(start_), trigger);
    if (!automaton_.rules().token_sets.empty()) {
        Cursor by_tokens = cursor_at(start_);
        for (const Token token : vocabulary_.tokenize(trigger)) {
            by_tokens = after_token(by_tokens, token);
        }
        cursor.stacks = automaton_.either(cursor.stacks, by_tokens.stacks);
    }
    if (!cursor.fits()) {
        throw InvalidArgument("grammar_triggers", "the grammar cannot start with the trigger \"" + trigger + "\"");
    }
    return state_at(cursor);
}

Grammar::Cursor Grammar::after_token(Cursor cursor, Token token) {
    if (cursor.is_waiting()) {
        return after_search(cursor.search, vocabulary_.spelling(token));
    }
    const Shape shape = index_->shape(token);
    const bool is_between_characters = !cursor.reader.is_inside_character();
    if (contains(automaton_.rules().named_tokens, token)) {
        Cursor next;
        if (is_between_characters && (shape == Shape::whole || shape == Shape::control)) {
            next.stacks = automaton_.after_token(cursor.stacks, token, shape == Shape::whole);
        }
        return next;
    }
    if (shape == Shape::control) {
        const bool is_spelled = std::binary_search(spelled_tokens_.begin(), spelled_tokens_.end(), token);
        return is_spelled ? after_bytes(cursor, vocabulary_.spelling(token)) : Cursor{};
    }
    if (is_between_characters) {
        cursor.after_token_rule = automaton_.after_token(cursor.stacks, token, true);
    }
    return after_bytes(cursor, vocabulary_.piece(token));
}

Grammar::Cursor Grammar::after_bytes(Cursor cursor, std::string_view bytes) {
    for (const char byte : bytes) {
        if (!cursor.reader.read(byte)) {
            return {};
        }
        if (cursor.stacks != nullptr && !cursor.reader.is_inside_character()) {
            cursor.stacks = automaton_.after_character(*cursor.stacks, cursor.reader.character());
        }
    }
    if (!cursor.reader.is_inside_character()) {
        cursor.stacks = automaton_.either(cursor.stacks, std::exchange(cursor.after_token_rule, nullptr));
    } else if (cursor.stacks != nullptr && !automaton_.allows_any(*cursor.stacks, cursor.reader.candidates())) {
        cursor.stacks = nullptr;
    }
    return cursor;
}

Grammar::Cursor Grammar::after_search(int search, std::string_view bytes) {
    for (size_t offset = 0; offset < bytes.size(); ++offset) {
        search = triggers_.next(search, bytes[offset]);
        if (const std::optional<int> trigger = triggers_.found(search)) {
            return after_bytes(cursor_at(after_triggers_[*trigger]), bytes.substr(offset + 1));
        }
    }
    return {nullptr, nullptr, {}, search};
}

std::optional<TokenMask> Grammar::find_allowed(const Cursor& cursor) {
    if (cursor.is_waiting()) {
        return allowed_while_waiting(cursor);
    }
    if (cursor.reader.is_inside_character() || cursor.stacks == nullptr) {
        TokenMask mask(vocabulary_.size());
        for (const Token token : index_->continuations()) {
            if (after_token(cursor, token).fits()) {
                mask.add(token);
            }
        }
        return mask;
    }
    TokenMask mask = without_named_tokens(index_->allowed_as_text(automaton_, *cursor.stacks));
    for (const TokenSet* rule : automaton_.expected_tokens(*cursor.stacks)) {
        add_token_rule(*rule, mask);
    }
    for (const Token token : spelled_tokens_) {
        const Cursor next = after_token(cursor, token);
        if (vocabulary_.is_end(token) ? next.stacks != nullptr && next.stacks->can_end : next.fits()) {
            mask.add(token);
        }
    }
    for (const Token token : vocabulary_.special_tokens().ends) {
        const StackSet* next = automaton_.after_token(cursor.stacks, token, false);
        if (cursor.stacks->can_end || (next != nullptr && next->can_end)) {
            mask.add(token);
        }
    }
    return mask;
}

std::optional<TokenMask> Grammar::allowed_while_waiting(const Cursor& cursor) {
    TokenMask mask(vocabulary_.size());
    for (Token token = 0, size = vocabulary_.size(); token < size; ++token) {
        if (after_token(cursor, token).fits() || vocabulary_.is_end(token)) {
            mask.add(token);
        }
    }
    return mask.size() == vocabulary_.size() ? std::nullopt : std::optional(std::move(mask));
}

TokenMask Grammar::without_named_tokens(TokenMask mask) const {
    Tokens unwanted;
    for (const Range& range : automaton_.rules().named_tokens) {
        for (auto token = static_cast<Token>(range.first); token <= static_cast<Token>(range.last); ++token) {
            if (mask.contains(token)) {
                unwanted.push_back(token);
            }
        }
    }
    if (unwanted.empty()) {
        return mask;
    }
    TokenMask rest(vocabulary_.size());
    unwanted.push_back(vocabulary_.size());
    Token token = 0;
    for (const Token gap : unwanted) {
        for (; token < gap; ++token) {
            if (mask.contains(token)) {
                rest.add(token);
            }
        }
        ++token;
    }
    return rest;
}

void Grammar::add_token_rule(const TokenSet& rule, TokenMask& mask) {
    const Ranges everything{{0, static_cast<uint32_t>(vocabulary_.size() - 1)}};
    for (const Range& range : rule.is_inverted ? without(everything, rule.ids) : rule.ids) {
        automaton_.spend(range.last - range.first + 1);
        for (auto token = static_cast<Token>(range.first); token <= static_cast<Token>(range.last); ++token) {
            const Shape shape = index_->shape(token);
            if (shape == Shape::whole || (shape == Shape::control && !rule.is_inverted && !vocabulary_.is_end(token)) ||
                (shape == Shape::unfinished && !contains(automaton_.rules().named_tokens, token))) {
                mask.add(token);
            }
        }
    }
}

void Grammar::forget_masks() {
    masks_.clear();
    mask_bytes_ = 0;
}

} // namespace kcpp
