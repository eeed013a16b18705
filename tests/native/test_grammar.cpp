#include "adapter/text/utf8.h"
#include "tests/native/grammar_rig.h"

#include <llama-grammar.h>

#include <set>
#include <thread>

using namespace kcpp;

namespace {

bool accepts(Grammar& grammar, const GrammarState& state, Token token) {
    try {
        grammar.advance(state, token);
        return true;
    } catch (const std::invalid_argument&) {
        return false;
    }
}

void check_masks_along_walks(GrammarRig& rig, Grammar& grammar) {
    std::set<GrammarState> checked;
    for (int walk = 0; walk < 6; ++walk) {
        GrammarState state = grammar.start();
        std::string text;
        for (int step = 0; step < 12; ++step) {
            const TokenMask mask = *grammar.allowed(state);
            Tokens wrong;
            const bool is_new = checked.insert(state).second;
            for (Token token = 0; is_new && token < rig.vocabulary.size(); ++token) {
                const bool is_end = rig.vocabulary.is_end(token);
                if (mask.contains(token) != (is_end ? grammar.can_end(state) : accepts(grammar, state, token))) {
                    wrong.push_back(token);
                }
            }
            INFO("after ", text, " token ", wrong.empty() ? no_token : wrong.front());
            REQUIRE(wrong.empty());
            REQUIRE(mask.size() > 0);
            const std::string whole = grammar.can_end(state) ? text : text.substr(0, whole_utf8_length(text));
            REQUIRE(repair_utf8(whole) == whole);
            const Token token = rig.draw(grammar, state);
            if (token == no_token) {
                break;
            }
            state = grammar.advance(state, token);
            text += rig.vocabulary.piece(token);
        }
    }
}

bool llama_matches(const std::string& gbnf, const std::string& text) {
    const std::unique_ptr<llama_grammar, decltype(&llama_grammar_free_impl)> grammar(
        llama_grammar_init_impl(nullptr, gbnf.c_str(), "root", false, nullptr, 0, nullptr, 0), llama_grammar_free_impl);
    REQUIRE(grammar);
    std::vector<uint32_t> characters = llama_grammar_decode_utf8(text, {0, 0}).first;
    characters.pop_back();
    for (const uint32_t character : characters) {
        llama_grammar_accept(grammar.get(), character);
    }
    const llama_grammar_stacks& stacks = llama_grammar_get_stacks(grammar.get());
    return std::any_of(stacks.begin(), stacks.end(), [](const llama_grammar_stack& stack) { return stack.empty(); });
}

const char* const call_grammar = R"(root ::= "<call>" "{" [a-c]* "}")";

} // namespace

TEST_CASE("a grammar's mask holds exactly the tokens that it can advance by, and the text stays UTF-8") {
    GrammarRig rig;
    for (const char* text : {
             R"(root ::= .*)",
             R"(root ::= [^"\\\x00-\x1F\x7F]{0,33} "\"")",
             R"(root ::= ([a-c]+ | "é" | [€-₯] | "😀") (" " root)?)",
             R"(root ::= "a" root "b" | "ab" | "é"{2,3})",
             R"(root ::= (!<think>){1,3} <think> [a-z<>]* <|tool|>)",
             R"(root ::= (!<[97-99,195]> | "abc") (<[48-57,258,226]> | "€") root?)",
         }) {
        INFO(std::string(text));
        check_masks_along_walks(rig, *rig.gbnf(text));
    }
    check_masks_along_walks(rig, *rig.schema(R"({"items": {"type": "string", "minLength": 2, "maxLength": 5}})"));
    check_masks_along_walks(rig, *rig.schema(R"({"type": "object"})"));
}

TEST_CASE("grammars accept and reject the same texts as llama.cpp") {
    GrammarRig rig;
    std::vector<std::string> texts{""};
    for (size_t index = 0; texts.size() < 340; ++index) {
        for (const char* letter : {"a", "b", "(", "é"}) {
            texts.push_back(texts[index] + letter);
        }
    }
    for (const char* gbnf : {
             R"(root ::= "a" root "b" | "")",
             "# a comment\n root ::= item+ # another\nitem ::= [^b(] | \"(\" item{0,2} \"b\"\n",
             R"(root ::= ("a" | "ab")* (. "b")? [\u00e0-\u00ff]{1,})",
             "root ::= x y x\nx ::= [ab]?\ny ::= (\n  \"(\" |\n  x{2}\n)",
         }) {
        const auto grammar = rig.gbnf(gbnf);
        int accepted = 0;
        for (const std::string& text : texts) {
            INFO(std::string(gbnf), " on ", text);
            const bool expected = llama_matches(gbnf, text);
            CHECK(matches(*grammar, text) == expected);
            accepted += expected ? 1 : 0;
        }
        CHECK(accepted > 2);
        CHECK(accepted < count(texts));
    }
}

TEST_CASE("part of a character is allowed only if the grammar can finish it") {
    GrammarRig rig;
    const auto grammar = rig.gbnf(R"(root ::= "€"*)");
    CHECK(grammar->allowed(grammar->start())->contains(rig.token("\xE2\x82")));
    CHECK_FALSE(grammar->allowed(grammar->start())->contains(0xE3));
    CHECK_FALSE(grammar->advance(grammar->start(), "\xE2\x83").has_value());
    CHECK_FALSE(grammar->can_end(state_after(*grammar, "\xE2")));
    CHECK(grammar->allowed(state_after(*grammar, "\xE2\x82"))->size() == 1);

    const auto anything = rig.gbnf("root ::= .*");
    CHECK(matches(*anything, "\xED\x9F\xBF\xF4\x8F\xBF\xBF"));
    for (const char* bytes : {"\x80", "\xC1", "\xE0\x9F", "\xED\xA0", "\xF0\x8F", "\xF4\x90", "\xF5", "\xC3z"}) {
        CHECK_FALSE(anything->advance(anything->start(), bytes).has_value());
    }
}

TEST_CASE("a control token is allowed only where a token rule names it") {
    GrammarRig rig;
    const auto spelled = rig.gbnf(R"(root ::= "<|tool|>")");
    CHECK_FALSE(spelled->allowed(spelled->start())->contains(scripted::tool));

    const auto grammar = rig.gbnf(R"(root ::= !<think>* <think> .* <|tool|> <|im_end|>)");
    GrammarState state = grammar->advance(grammar->start(), rig.token("\xE2\x82"));
    CHECK_FALSE(grammar->allowed(state)->contains(rig.token("<think>")));
    state = grammar->advance(state, 0xAC);
    CHECK(state == grammar->start());
    CHECK_FALSE(grammar->allowed(state)->contains(scripted::tool));
    state = grammar->advance(state, rig.token("<think>"));
    CHECK_FALSE(grammar->allowed(state)->contains(rig.token("<think>")));
    state = grammar->advance(state, scripted::tool);
    CHECK(grammar->allowed(state)->size() == 1);
    CHECK(grammar->allowed(state)->contains(scripted::turn_end));
}

TEST_CASE("grammar states are equal when the same stacks are reached by different tokens") {
    GrammarRig rig;
    const auto grammar = rig.gbnf(R"(root ::= [a-c]+ "." ("x"?)*)");
    const GrammarState state = grammar->advance(grammar->start(), rig.token("abc"));
    CHECK(state == state_after(*grammar, "b"));
    const GrammarState other = state_after(*grammar, "b.");
    CHECK(other == state_after(*grammar, "b.xx"));
    CHECK((state < other) != (other < state));
}

TEST_CASE("a grammar can start from another rule") {
    GrammarRig rig;
    const std::string text = "root ::= word word\nword ::= \"ab\"";
    CHECK(matches(*rig.gbnf(text), "abab"));
    const auto word = rig.cache.compile({text, false, "word", {}});
    CHECK(matches(*word, "ab"));
    CHECK_FALSE(matches(*word, "abab"));
}

TEST_CASE("a lazy grammar applies from a trigger that is split over tokens or lies inside one") {
    GrammarRig rig;
    const auto grammar = rig.gbnf(call_grammar, {"<call>"});
    GrammarState state = state_after(*grammar, "free \xFF text <ca<");
    CHECK(grammar->can_end(state));
    for (const char* piece : {"<", "c", "a", "ll>"}) {
        state = grammar->advance(state, rig.token(piece));
    }
    CHECK_FALSE(grammar->can_end(state));
    CHECK_FALSE(grammar->allowed(state)->contains('a'));
    CHECK(grammar->advance(state, '{') == grammar->advance(grammar->start(), rig.token("x<call>{")));
    CHECK(matches(*grammar, "so <call>{ab}"));
    CHECK_FALSE(matches(*grammar, "so <call>{ab} more"));

    const TokenMask* waiting = grammar->allowed(grammar->start());
    REQUIRE(waiting != nullptr);
    CHECK(waiting->size() == rig.vocabulary.size() - 1);
    CHECK_FALSE(waiting->contains(rig.token("<call>x")));
    CHECK_FALSE(accepts(*grammar, grammar->start(), rig.token("<call>x")));
}

TEST_CASE("a control token triggers a lazy grammar that names it or spells it") {
    GrammarRig rig;
    for (const char* text : {R"(root ::= <|tool|> "a")", R"(root ::= "<|tool|>" "a")"}) {
        const auto grammar = rig.gbnf(text, {"<|tool|>"});
        CHECK(grammar->allowed(grammar->start()) == nullptr);
        const GrammarState state = grammar->advance(state_after(*grammar, "hello"), scripted::tool);
        CHECK_FALSE(grammar->can_end(state));
        CHECK(grammar->can_end(grammar->advance(state, 'a')));
    }
}

TEST_CASE("the first trigger to be completed wins, and the longest of those that end together") {
    GrammarRig rig;
    const auto grammar = rig.gbnf(R"(root ::= "bc1" | "xbc2" | "abcd3")", {"abcd", "bc", "xbc"});
    CHECK(matches(*grammar, "abc1"));
    CHECK(matches(*grammar, "xbc2"));
    CHECK_FALSE(matches(*grammar, "xbc1"));
    CHECK_FALSE(matches(*grammar, "abcd3"));
}

TEST_CASE("grammar states outlast the forgetting of transitions and masks") {
    grammars::Budgets tight;
    tight.automaton_bytes = 4000;
    tight.mask_bytes = 500;
    GrammarRig small(tight);
    GrammarRig large;
    const std::string text = R"g(root ::= ("(" root ")" | "[" root "]" | [a-b])*)g";
    const auto forgetful = small.gbnf(text);
    const auto grammar = large.gbnf(text);
    const size_t bytes_at_first = forgetful->bytes();
    const GrammarState early = state_after(*forgetful, "([([");
    for (int walk = 0; walk < 40; ++walk) {
        GrammarState state = forgetful->start();
        GrammarState reference = grammar->start();
        for (int step = 0; step < 40; ++step) {
            REQUIRE(forgetful->allowed(state)->words() == grammar->allowed(reference)->words());
            const Token token = large.draw(*grammar, reference);
            state = forgetful->advance(state, token);
            reference = grammar->advance(reference, token);
        }
    }
    CHECK(early == state_after(*forgetful, "(a[b(["));
    CHECK(forgetful->advance(early, "])])") == forgetful->start());
    CHECK(forgetful->bytes() < bytes_at_first + 20'000);
    CHECK(grammar->bytes() > bytes_at_first + 100'000);
}

TEST_CASE("the grammar cache keeps the latest within its budgets, and one that is dropped still works") {
    grammars::Budgets budgets;
    budgets.cached_grammars = 2;
    budgets.cached_bytes = 100'000;
    GrammarRig rig(budgets);
    const auto first = rig.gbnf(call_grammar);
    const auto lazy = rig.gbnf(call_grammar, {"<call>"});
    CHECK(first != lazy);
    CHECK(rig.gbnf(call_grammar) == first);
    rig.gbnf("root ::= .");
    CHECK(rig.gbnf(call_grammar) == first);
    CHECK(rig.gbnf(call_grammar, {"<call>"}) != lazy);
    CHECK(matches(*lazy, "x<call>{}"));

    CHECK(rig.gbnf(call_grammar) == first);
    rig.gbnf("root ::= .{0,2000}");
    CHECK(rig.gbnf(call_grammar) != first);
}

TEST_CASE("threads that compile one grammar at once share it") {
    GrammarRig rig;
    std::shared_ptr<Grammar> theirs;
    std::thread other([&] { theirs = rig.gbnf("root ::= .{0,2000}"); });
    const auto ours = rig.gbnf("root ::= .{0,2000}");
    CHECK(ours->allowed(ours->start())->contains('a'));
    other.join();
    CHECK(ours == theirs);
}
