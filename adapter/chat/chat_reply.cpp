#include "adapter/chat/chat_reply.h"

#include "adapter/chat/conversation.h"
#include "adapter/sampling/grammar/gbnf_parts.h"
#include "adapter/sampling/grammar/json_schema.h"

#include <chat-peg-parser.h>
#include <json-schema-to-grammar.h>

namespace kcpp {
namespace {

// The special tokens that the syntax uses.
Tokens markup_of(const common_chat_params& syntax, const Vocabulary& vocabulary) {
    std::set<Token> tokens;
    for (const std::string& text : syntax.preserved_tokens) {
        for (const Token token : vocabulary.tokenize(text)) {
            if (vocabulary.is_special(token)) {
                tokens.insert(token);
            }
        }
    }
    for (size_t id = 0; id < syntax.parser.size(); ++id) {
        if (const auto* named = std::get_if<common_peg_token_parser>(&syntax.parser.get(id))) {
            tokens.insert(named->token);
        }
    }
    return {tokens.begin(), tokens.end()};
}

// The grammar of the whole turn, but with this GBNF wherever the syntax has free text.
std::string grammar_with_text(common_peg_arena parser, const std::string& gbnf) {
    for (size_t id = 0; id < parser.size(); ++id) {
        const auto* tagged = std::get_if<common_peg_tag_parser>(&parser.get(id));
        if (tagged != nullptr && tagged->tag == common_chat_peg_builder::CONTENT) {
            parser.get(id) = common_peg_gbnf_parser{tagged->child, gbnf};
        }
    }
    return build_grammar([&](const common_grammar_builder& builder) { parser.build_grammar(builder); });
}

// Were text allowed before a required call, a model that would rather answer could write on for ever.
std::string grammar_of_calls(const common_chat_params& required, bool separates_reasoning) {
    return separates_reasoning ? grammar_with_text(required.parser, R"([ \n]{0,2})") : required.grammar;
}

std::string grammar_of_answer(const common_chat_params& without_calls, const std::string& schema) {
    return grammar_with_text(without_calls.parser, "answer-root") + "\n" +
           grammars::with_rule_prefix(grammars::schema_to_gbnf(schema), "answer-");
}

void add_triggers(const common_chat_params& syntax, const Vocabulary& vocabulary, GrammarSource& grammar) {
    for (const common_grammar_trigger& trigger : syntax.grammar_triggers) {
        if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD) {
            grammar.triggers.push_back(trigger.value);
        } else if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_TOKEN) {
            grammar.triggers.emplace_back(vocabulary.spelling(trigger.token));
        } else {
            const bool is_anchored = trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL;
            grammar.trigger_patterns.push_back(is_anchored ? "^(?:" + trigger.value + ")$" : trigger.value);
        }
    }
}

// A schema describes the answer. Thinking may come before that, and calls in place of it.
std::optional<GrammarSource> turn_grammar(const Conversation& conversation, const common_chat_params& syntax,
                                          const ThinkingTags& tags, const std::optional<std::string>& schema) {
    const ToolChoice choice = conversation.tool_choice();
    GrammarSource grammar;
    if (choice == ToolChoice::required) {
        grammar.text = grammar_of_calls(syntax, conversation.separates_reasoning());
    } else if (schema && choice == ToolChoice::none) {
        grammar.text = grammar_of_answer(syntax, *schema);
    } else if (schema) {
        grammar.text = grammars::either_of(
            grammar_of_answer(conversation.reply_syntax(ToolChoice::none, tags), *schema),
            grammar_of_calls(conversation.reply_syntax(ToolChoice::required, tags), /*separates_reasoning=*/true));
    } else if (choice == ToolChoice::automatic && !syntax.grammar.empty()) {
        grammar.text = syntax.grammar;
        if (syntax.grammar_lazy) {
            add_triggers(syntax, conversation.control_text().vocabulary(), grammar);
        }
    } else {
        return std::nullopt;
    }
    grammar.text = grammars::without_large_bounds(grammar.text);
    grammar.field = choice == ToolChoice::none ? "json_schema" : "tools";
    return grammar;
}

} // namespace

std::unique_ptr<ReplyReader> prepare_chat_reply(const Conversation& conversation, ReplyOptions& reply) {
    const ControlText& control_text = conversation.control_text();
    const ThinkingTags tags = reply.thinking_tags(conversation.chat_template());
    reply.chat_tags = tags;
    if (!conversation.awaits_reply()) {
        return nullptr;
    }
    const common_chat_params syntax = conversation.reply_syntax(conversation.tool_choice(), tags);
    const std::string& turn = syntax.generation_prompt;
    reply.turn_stops = syntax.additional_stops;
    reply.turn = control_text.pieces(turn);

    const bool may_call = conversation.tool_choice() != ToolChoice::none;
    const bool has_schema =
        reply.grammar && reply.grammar->is_schema && !reply.grammar->is_lazy() && reply.grammar_prefix.empty();
    if (may_call && reply.grammar && !has_schema) {
        throw InvalidArgument("grammar", "cannot be used together with tools, though a JSON Schema can");
    }
    // Any other grammar says for itself what the whole reply looks like.
    if (!may_call &&
        (!conversation.separates_reasoning() || (reply.grammar && !has_schema && !reply.grammar->is_lazy()))) {
        return nullptr;
    }
    const Tokens markup = markup_of(syntax, control_text.vocabulary());
    const auto schema = has_schema ? std::optional(reply.grammar->text) : std::nullopt;
    if (auto grammar = turn_grammar(conversation, syntax, tags, schema)) {
        grammar->spelled_tokens = markup;
        // The grammars of several templates allow more calls whatever they are told.
        const bool is_all_calls = grammar->is_lazy() || conversation.tool_choice() == ToolChoice::required;
        reply.ends_with_grammar = is_all_calls && !conversation.allows_parallel_calls();
        reply.grammar = std::move(grammar);
        // A prefill that the grammar has no place for is taken as lying before it.
        const std::string prefill = string_ends_with(turn, conversation.prefill()) ? conversation.prefill() : "";
        reply.grammar_openings = {reply.turn, control_text.pieces(turn.substr(0, turn.size() - prefill.size()))};
        if (reply.grammar->is_lazy()) {
            reply.grammar_openings.emplace_back();
        }
    }
    return std::make_unique<ReplyReader>(syntax, reply.turn, markup, control_text.vocabulary(),
                                         conversation.has_plain_syntax(tags));
}

} // namespace kcpp
