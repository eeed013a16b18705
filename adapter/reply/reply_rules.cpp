#include "adapter/reply/reply_rules.h"

#include "adapter/text/utf8.h"

namespace kcpp {
namespace {

constexpr int most_top_logprobs = 100;

} // namespace

ThinkingTags ReplyOptions::thinking_tags(const ChatTemplate& chat_template) const {
    ThinkingTags tags = chat_template.thinking_tags();
    if (!reasoning_start.empty()) {
        tags.start = reasoning_start;
    }
    if (!reasoning_end.empty()) {
        tags.ends = {reasoning_end};
    }
    return tags;
}

ReplyRules::ReplyRules(const ReplyOptions& options, Toolkit& toolkit)
    : vocabulary(*toolkit.model.vocabulary), sampling(options.sampling), turn_stops(options.turn_stops),
      min_tokens(options.ban_eos_token && !options.bypass_eos ? to_the_end : options.min_tokens),
      top_logprobs(options.top_logprobs), post_sampling_probs(options.post_sampling_probs),
      explain_scores(options.explain_scores && options.top_logprobs >= 0),
      bypass_eos(options.bypass_eos && !options.grammar), render_special(options.render_special), hooks(options.hooks) {
    validate(sampling, vocabulary);
    if (top_logprobs > most_top_logprobs) {
        throw InvalidArgument("top_logprobs", "must be at most " + std::to_string(most_top_logprobs));
    }
    for (const std::string& stop : options.stops) {
        if (repair_utf8(stop) != stop) {
            throw InvalidArgument("stops", "must be valid UTF-8");
        }
        const Tokens tokens = vocabulary.tokenize(stop);
        if (tokens.size() == 1 && vocabulary.is_special(tokens.front())) {
            stop_tokens.emplace_back(tokens.front(), stop);
        }
    }
    if (!options.bans.empty()) {
        bans = toolkit.bans.compile(options.bans);
    }
    if (options.grammar) {
        grammar = toolkit.grammars.compile(*options.grammar);
        grammar_start = grammar->start();
        grammar_is_lazy = options.grammar->is_lazy();
        ends_with_grammar = options.ends_with_grammar;
        grammar_awaits_thinking = options.grammar->is_schema || grammar_is_lazy;
    }
    if (options.reasoning_budget >= 0 || grammar_awaits_thinking || options.chat_tags) {
        thinking.emplace(vocabulary,
                         options.chat_tags.value_or(options.thinking_tags(toolkit.assembler.templates().own())),
                         options.reasoning_budget, options.reasoning_budget_message);
    }
}

std::string_view ReplyRules::text_of(Token token) const {
    if (ends_reply(token)) {
        return "";
    }
    return render_special ? vocabulary.spelling(token) : vocabulary.piece(token);
}

bool ReplyRules::ends_reply(Token token) const {
    return !bypass_eos && vocabulary.is_end(token);
}

} // namespace kcpp
