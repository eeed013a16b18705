// A reply as it is written. Everything that decides the next token is kept for each position, so going back to one
// restores all of it; only the model's memory is left for the scheduler to cut.
#pragma once

#include "adapter/reply/reply_rules.h"
#include "adapter/sampling/logit_row.h"
#include "adapter/sampling/sampler.h"
#include "adapter/scheduler/event.h"
#include "adapter/text/reply_text.h"

#include <map>

namespace kcpp {

struct Finish {
    FinishReason reason;
    std::string detail;
};

struct Released {
    std::string text;
    std::vector<ScoredToken> scores;
    Pieces pieces; // the tokens whose text has now been released in full
    Tokens tokens; // the same, and at the end all the rest
};

void append_scores(std::vector<ScoredToken>& records, const std::vector<TokenScore>& scores);

class Reply {
  public:
    // Throws InvalidArgument.
    Reply(const ReplyOptions& options, Toolkit& toolkit, Tokens prompt, int max_length);

    // The prompt, then the reply so far.
    const Tokens& tokens() const { return tokens_; }
    int length() const { return count(positions_) - 1; }
    int tokens_left() const { return max_length_ - length(); }
    int reasoning_tokens() const { return positions_.back().state.thinking.used; }
    const ReplyRules& rules() const { return rules_; }
    // How often each ban has sent the reply back.
    const std::map<int, int>& rewinds() const { return rewinds_; }

    // What the next token will be drawn with, for guessing it.
    struct Outset {
        SamplerState sampler;
        std::optional<GrammarState> grammar; // if one applies
        int attempt;
    };
    Outset outset() const {
        const State& state = positions_.back().state;
        return {state.sampler, state.grammar_applies ? std::optional(state.grammar) : std::nullopt, attempt_};
    }

    // Given the logits that follow tokens(), either adds one token or goes back some. Says so if the reply has ended.
    std::optional<Finish> write(Sampler& sampler, const float* raw_logits, const float* negative_logits);
    // Keeps the first tokens. Throws if text after them has been released.
    void rewind(int length);

    // What can no longer change. Once the reply has `ended`, that is all the rest.
    Released release(bool ended);

  private:
    // What holds before a token is chosen.
    struct State {
        SamplerState sampler;
        GrammarState grammar;
        bool grammar_applies = false;
        BanCursor bans;
        std::vector<BanMatch> deferred; // they lie in what may yet be trimmed away as a stop string
        ThinkingState thinking;
    };
    struct Position {
        State state;
        Tokens suspects;       // each began a banned phrase here, though it might have gone on otherwise
        Tokens forbidden;      // none of these can be kept here, whatever follows
        bool is_exact = false; // suspects have left no way out, so a phrase that begins here is stopped at its end
        std::vector<ScoredToken> detours; // the texts that bans took back from here, if the request asks
        // Of the token that was chosen:
        bool was_forced = false;
        bool had_free_choice = true;
        std::vector<TokenScore> scores;
    };
    // All that the future of a reply under a grammar and bans depends on.
    using Outlook = std::pair<GrammarState, std::string>;
    struct Logits {
        const float* raw; // the model's own
        const float* main;
        const float* negative;
    };
    enum class Escape : uint8_t { try_again, went_back, end_here, none };

    Token token_at(int position) const { return tokens_[prompt_length_ + position]; }
    void read_grammar_prefix();
    void read_grammar_opening();
    void follow_thinking(State& state, std::string_view closed_by) const;
    void look_for_trigger_pattern(State& state) const;
    Logits processed(Logits logits);
    Token choose(Sampler& sampler, const Logits& logits, SamplerState& sampler_state);
    std::optional<Finish> append(Token token, const SamplerState& sampler_state);
    void settle();

    // In antislop.cpp.
    bool reject_last_token(const std::optional<Finish>& finish);
    void limit_matches_to_visible_text(bool has_ended);
    bool reject_for_phrase();
    void note_detour(int from, int ban);
    void forbid_last_token();
    void forbid_every_token_that_completes_a_ban();
    void note_if_best_token_is_banned(const float* logits);
    Escape escape_dead_end();
    bool ends_in_hard_ban(const BanCursor& cursor, std::vector<BanMatch> matches) const;
    bool cannot_end_here() const;
    size_t undecided_from() const;
    Outlook outlook() const;
    void drop_final_ban();

    ReplyRules rules_;
    Tokens tokens_;
    int prompt_length_;
    int max_length_;
    std::string unread_grammar_prefix_;
    std::vector<Pieces> unread_grammar_openings_;
    ReplyText text_;
    LogitRow processed_;
    std::vector<Position> positions_; // one for each token, and one for the next
    std::vector<BanMatch> matches_;   // that the last token completed
    int settled_ = 0;                 // no ban goes back before this position
    int sent_ = 0;                    // tokens that have been released

    int attempt_ = 0;  // tokens rejected so far; gives each new try its own random numbers
    int furthest_ = 0; // the most tokens that the reply has had
    int setbacks_ = 0; // times that it has gone back since then
    bool bans_stepped_in_ = false;
    std::map<Outlook, int> explored_; // and where: a search for a way around a ban need not come here twice
    std::map<int, int> rewinds_;
};

} // namespace kcpp
