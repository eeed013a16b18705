#include "tests/native/rig.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <random>
#include <regex>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

RequestOptions banning(const std::string& prompt, const std::vector<std::string>& phrases, int max_length = 40) {
    RequestOptions options = asking(prompt, max_length);
    for (const std::string& phrase : phrases) {
        options.reply.bans.push_back({phrase});
    }
    return options;
}

RequestOptions under_grammar(RequestOptions options, const std::string& grammar) {
    options.reply.grammar = GrammarSource{grammar, false, "root", {}};
    return options;
}

int rewinds_of(const Job& job) {
    int rewinds = 0;
    for (const auto& [ban, times] : job.events.back().rewinds) {
        rewinds += times;
    }
    return rewinds;
}

bool holds(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

} // namespace

TEST_CASE("a banned phrase is taken back to its first token, which is forbidden there only") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        const Job& job = rig.complete(banning("[[A SHIVER, a Stone]]", {"unused", "shiver"}));
        CHECK(job.text.size() == 17);
        CHECK(job.text.substr(0, 2) == "A ");
        CHECK(job.text[2] != 'S');
        CHECK(job.text.substr(3) == "HIVER, a Stone");
        CHECK(job.events.back().rewinds == std::map<int, int>{{1, 1}});
    }
}

TEST_CASE("text is held back only while it could begin a ban") {
    Rig rig(MemoryKind::rewindable);
    const Job& job = rig.submit(banning("[[a shield]]", {"shiver"}));
    rig.step_until([&] { return job.length() == 5; });
    CHECK(job.text == "a ");
    rig.step();
    CHECK(job.text == "a shie");
}

TEST_CASE("a whole word is banned at the end of the reply too, however that comes") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = asking("[[cats cat]]", 40);
    options.reply.bans = {{"cat", true}};
    CHECK(std::regex_match(rig.complete(options).text, std::regex("cats [^c]at")));
    options.reply.max_length = 3;
    CHECK(std::regex_match(rig.complete(options).text, std::regex("[^c]at")));
    options.reply.max_length = 40;
    const Job& cancelled = rig.submit(options);
    rig.step_until([&] { return cancelled.length() == 8; });
    cancelled.request->cancel();
    rig.finish_all();
    CHECK(cancelled.text == "cats ca");
}

TEST_CASE("bans judge the text that a stop string leaves") {
    Rig rig(MemoryKind::rewindable);
    const auto reply = [&](const std::string& script, const Ban& ban, const std::string& stop) {
        RequestOptions options = asking("[[" + script + "]]", 40);
        options.reply.bans = {ban};
        options.reply.stops = {stop};
        return rig.complete(options).text;
    };
    CHECK(reply("Yes.\nMara: Hi", {"mara"}, "\nMara:") == "Yes.");
    CHECK(std::regex_match(reply("Yes.\nMara left", {"mara"}, "\nMara:"), std::regex("Yes.\n[^m]ara left")));
    CHECK(reply("Yes.\nNo", {".\n"}, "\n") == "Yes.");
    CHECK(std::regex_match(reply("the harbour", {"harb", true}, "our"), std::regex("the harbou[^r]")));
}

TEST_CASE("a conflict after a bounded field with thousands of choices does not try them all") {
    std::vector<std::string> words;
    words.reserve(3000);
    for (int number = 0; number < 3000; ++number) {
        words.push_back(std::to_string(1000 + number));
    }
    Rig rig(scripted_model_of(MemoryKind::rewindable, {}, words));
    const Job& job = rig.complete(under_grammar(banning("Once", {"mood"}), R"(root ::= [0-9]{8} "," "mood")"));
    CHECK(std::pair(job.reason(), job.text.size()) == std::pair(FinishReason::conflict, size_t{8}));
    CHECK(rig.runner().batch_sizes.size() < 30);
}

TEST_CASE("a soft ban lets a phrase stand with the given chance") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = asking("[[Hello]]", 9);
    options.reply.bans = {{"hel", false, false, 0.25F}};
    int kept = 0;
    for (int seed = 0; seed < 400; ++seed) {
        options.reply.sampling.seed = seed;
        // Without this, the only other way to begin is with a small "h".
        options.reply.sampling.logit_bias = {{'h', -100}};
        kept += rig.complete(options).text == "Hello" ? 1 : 0;
    }
    CHECK(std::abs(kept - 100) < 30);
}

TEST_CASE("when every likely token is banned the candidates widen") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = asking("Once", 30);
    options.reply.sampling.top_k = 3;
    options.reply.ban_eos_token = true;
    options.reply.bans = {{"[a-y ]", false, true}};
    CHECK(rig.complete(options).text == std::string(30, 'z'));
}

TEST_CASE("a ban never leaves a reply empty") {
    Rig rig(MemoryKind::rewindable);
    for (const std::string phrase : {"Hello", "H"}) {
        RequestOptions options = banning("[[Hello]]", {phrase});
        options.reply.sampling.temperature = 0;
        options.reply.sampling.logit_bias = {{scripted::eos, 70}, {'\n', 60}};
        options.reply.stops = {"\n"};
        CHECK(rig.complete(options).text.size() == 5);
    }
}

TEST_CASE("a grammar's other ways are found, even where they begin like the ban or lie far back") {
    for (const MemoryKind kind : memory_kinds) {
        Rig rig(kind);
        const auto reply = [&](const std::string& script, const std::string& grammar) {
            const Job& job = rig.complete(under_grammar(banning("[[" + script + "]]", {"testament"}), grammar));
            CHECK(job.reason() == FinishReason::end_token);
            return job.text;
        };
        CHECK(reply("testament", R"(root ::= "testament" | "testing")") == "testing");
        CHECK(reply("it is a testament", R"(root ::= "it is a testament" | "it was")") == "it was");
    }
}

TEST_CASE("where a grammar and a ban truly conflict, the reply says so, soon") {
    for (const std::string grammar : {R"(root ::= "a testament")", R"(root ::= [ \t\n]* "{" [ \t\n]* "testament")",
                                      R"(root ::= [^\n]{3} "\n" [0-9]{3} "testament")"}) {
        CAPTURE(grammar);
        Rig rig(MemoryKind::rewindable);
        const Job& job = rig.complete(under_grammar(banning("Once", {"testament"}, 500), grammar));
        CHECK(job.reason() == FinishReason::conflict);
        CHECK_FALSE(holds(job.text, "testament"));
        CHECK(rig.runner().batch_sizes.size() < 150);
    }
}

TEST_CASE("a ban holds against a grammar, and a banned end does not spoil a finished one") {
    Rig rig(MemoryKind::rewindable);
    RequestOptions options = under_grammar(asking("[[ab]]", 9), R"(root ::= "ab")");
    options.reply.ban_eos_token = true;
    CHECK(rig.complete(options).reason() == FinishReason::end_token);
    options.reply.sampling.logit_bias = {{'b', -INFINITY}};
    const Job& job = rig.complete(options);
    CHECK(std::pair(job.text, job.reason()) == std::pair(std::string("a"), FinishReason::conflict));
}

TEST_CASE("a rewind restores every sampler, the grammar, guidance, the budget and the scores") {
    for (const int mirostat : {0, 1, 2}) {
        RequestOptions options = under_grammar(asking("Once <think>", 60), R"(root ::= ([a-m] [n-z ] | [<>/a-z]{8})+)");
        options.stream = false;
        options.negative_prompt = "Never";
        options.reply.reasoning_budget = 24;
        options.reply.top_logprobs = 2;
        options.reply.post_sampling_probs = options.reply.ban_eos_token = true;
        SamplingSettings& sampling = options.reply.sampling;
        sampling.mirostat = mirostat;
        sampling.mirostat_tau = 2;
        sampling.guidance_scale = sampling.rep_pen = 1.3F;
        sampling.dry_multiplier = sampling.adaptive_target = sampling.xtc_probability = 0.3F;
        sampling.rep_pen_range = 20;

        Rig rig(MemoryKind::recurrent);
        const Job& straight = rig.complete(options);
        const Job& rewound = rig.submit(options);
        for (const int kept : {40, 26, 11, 0}) {
            rig.step_until([&] { return rewound.length() == 50; });
            rig.scheduler.rewind(*rewound.request, kept);
        }
        rig.finish_all();
        CHECK(rewound.text == straight.text);
        REQUIRE(rewound.scores.size() == straight.scores.size());
        for (size_t index = 0; index < straight.scores.size(); ++index) {
            CHECK(rewound.scores[index].logprob == straight.scores[index].logprob);
        }
    }
}

TEST_CASE("for any tokens, bans and stops: no ban appears, the stream is the whole reply, the cache is what was kept") {
    std::mt19937 random(11);
    const std::vector<std::string> letters = {"a", "b", "B", " ", "é", "É"};
    const auto text = [&](size_t least, size_t most) {
        std::string made;
        for (size_t left = least + (random() % (most - least + 1)); left > 0; --left) {
            made += letters[random() % letters.size()];
        }
        return made;
    };
    const auto folded = [](const std::string& given) {
        return std::regex_replace(std::regex_replace(given, std::regex("É|é"), "e"), std::regex("B"), "b");
    };
    int rewinds = 0;
    for (int round = 0; round < 150; ++round) {
        CAPTURE(round);
        std::vector<std::string> words = {"a\xC3", "\xA9 "};
        while (words.size() < 12) {
            words.push_back(text(1, 3));
        }
        RequestOptions options = asking("Once", 1 + static_cast<int>(random() % 60));
        options.reply.sampling.seed = round;
        options.reply.sampling.top_k = static_cast<int>(random() % 6);
        options.reply.top_logprobs = static_cast<int>(random() % 2) - 1;
        for (size_t left = 1 + (random() % 4); left > 0; --left) {
            options.reply.bans.push_back({text(2, 5), random() % 3 == 0});
        }
        options.reply.stops = {text(4, 6), text(3, 6)};

        Rig rig(scripted_model_of(memory_kinds.at(round % 3), {256, 256}, words));
        const Job& streamed = rig.complete(options);
        const Tokens& held = rig.scheduler.pool().tokens(0);
        REQUIRE(held == Tokens(streamed.tokens().begin(), streamed.tokens().end() - 1));
        options.stream = false;
        REQUIRE(rig.complete(options).text == streamed.text);
        REQUIRE(streamed.reason() != FinishReason::conflict);
        REQUIRE(streamed.reason() != FinishReason::error);
        rewinds += rewinds_of(streamed);

        for (const Ban& ban : options.reply.bans) {
            const std::string phrase = folded(ban.text);
            const bool is_word = ban.whole_word && phrase.front() != ' ' && phrase.back() != ' ';
            const std::string found_in = ban.whole_word ? " " + folded(streamed.text) + " " : folded(streamed.text);
            const size_t found = found_in.find(is_word ? " " + phrase + " " : phrase);
            REQUIRE((found == std::string::npos || (ban.whole_word && !is_word)));
        }
        for (const std::string& stop : options.reply.stops) {
            REQUIRE_FALSE(holds(streamed.text, stop));
        }
    }
    CHECK(rewinds > 150);
}
