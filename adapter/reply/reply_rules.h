// What a request asks of its reply, and the same once checked and compiled.
#pragma once

#include "adapter/reply/hooks.h"
#include "adapter/reply/thinking.h"
#include "adapter/sampling/grammar/grammar_cache.h"
#include "adapter/sampling/settings.h"
#include "adapter/text/ban_cache.h"
#include "adapter/text/prompt_assembler.h"

#include <optional>

namespace kcpp {

// What all of a model's requests share while they are prepared. Safe to use from many threads at once.
struct Toolkit {
    Toolkit(const Model& opened, bool no_bos_token, CutStyle cut_style = CutStyle::fine)
        : model(opened), assembler(opened, no_bos_token), cuts(cut_style), bans(*opened.vocabulary),
          grammars(*opened.vocabulary) {}

    const Model& model;
    const PromptAssembler assembler;
    CutChooser cuts;
    BanCache bans;
    GrammarCache grammars;
};

// As the fields of the same names in expose.h.
struct ReplyOptions {
    SamplingSettings sampling;
    std::vector<std::string> stops;
    std::vector<Ban> bans;
    std::optional<GrammarSource> grammar;
    std::string grammar_prefix;
    std::string reasoning_start;
    std::string reasoning_end;
    std::string reasoning_budget_message;
    int reasoning_budget = -1;
    int max_length = 1;
    int min_tokens = 0;
    int top_logprobs = -1;
    bool post_sampling_probs = false;
    bool explain_scores = false;
    bool trim_stop = true;
    bool ban_eos_token = false;
    bool bypass_eos = false;
    bool render_special = false;
    Hooks hooks;

    // The rest is what a chat adds.
    std::optional<ThinkingTags> chat_tags;
    Pieces turn;                          // the start of the assistant's turn, which ends the prompt
    std::vector<std::string> turn_stops;  // these end the turn as an end token would
    std::vector<Pieces> grammar_openings; // the grammar has produced the first of these that fits it
    bool ends_with_grammar = false;       // the reply ends as soon as its grammar has applied and allows that

    // The template's, unless the request names others.
    ThinkingTags thinking_tags(const ChatTemplate& chat_template) const;
};

struct ReplyRules {
    // Throws InvalidArgument.
    ReplyRules(const ReplyOptions& options, Toolkit& toolkit);

    std::string_view text_of(Token token) const;
    // Whether the token ends the reply, rather than stand in it.
    bool ends_reply(Token token) const;

    const Vocabulary& vocabulary;
    SamplingSettings sampling;
    std::vector<std::pair<Token, std::string>> stop_tokens; // a control token adds no text, so only its id can match
    std::vector<std::string> turn_stops;
    std::shared_ptr<const BanList> bans; // null if there are none
    std::shared_ptr<Grammar> grammar;    // null if there is none
    GrammarState grammar_start;
    bool grammar_awaits_thinking = false; // a schema describes the answer, not a thinking block that the prompt opened
    bool grammar_is_lazy = false;
    bool ends_with_grammar = false;
    std::optional<Thinking> thinking; // only if something depends on it
    int min_tokens;                   // no end token is drawn before this many
    int top_logprobs;
    bool post_sampling_probs;
    bool explain_scores;
    bool bypass_eos;
    bool render_special;
    Hooks hooks;
};

} // namespace kcpp
