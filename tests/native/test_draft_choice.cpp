// The parts that choose a draft: the lookup, forced text, the costs of steps and the lengths.
#include "adapter/drafting/forced_text.h"
#include "adapter/drafting/lengths.h"
#include "adapter/drafting/lookup.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <cmath>
#include <random>

using namespace kcpp;

namespace {

Tokens bytes(std::string_view text) {
    return {text.begin(), text.end()};
}

Guess looked_up(Lookup& lookup, std::string_view text, Token except = no_token) {
    lookup.follow(bytes(text));
    return lookup.guess([&](Token token) { return token != except; });
}

// Rows are nearly free up to 8, and then each costs the same.
double seconds_of(const StepShape& shape) {
    return std::max(1 + (0.02 * shape.rows), 0.145 * shape.rows);
}

Bid bid_of(double chance, int length = 16) {
    Bid bid;
    for (int index = 1; index <= length; ++index) {
        bid.reach.push_back(std::pow(chance, index));
    }
    return bid;
}

} // namespace

TEST_CASE("the lookup follows the longest likeness, past a changed token, and forgets what is taken back") {
    Lookup lookup({}, {});
    CHECK(looked_up(lookup, "abc").token == no_token);
    CHECK(looked_up(lookup, "wxyz1 yz2 yz2 wxyz").token == '1');
    CHECK(looked_up(lookup, "wxyz1 yz2 yz2 wxyz", '1').token == '2');
    CHECK(looked_up(lookup, "yz1 yz2 yz2 yz3-yz").token == '2');
    CHECK(looked_up(lookup, "abcdefgh1 abcdefgX").token == '1');
    CHECK(looked_up(lookup, "abcdefgh1 abcdefgX").first_chance < looked_up(lookup, "abcdefgh1 abcdefgh").first_chance);
    CHECK(looked_up(lookup, "ab h").token == no_token);
}

TEST_CASE("a prediction is found from the reply's first token, and ends where it ends") {
    Lookup lookup(bytes("Say:"), {bytes("hello")});
    const Guess guess = looked_up(lookup, "Say:");
    CHECK(guess.token == 'h');
    CHECK(guess.source == Source::prediction);
    CHECK(looked_up(lookup, "Say:hello").token == no_token);
}

TEST_CASE("forced text is the longest token before the grammar has a choice") {
    const scripted::ScriptedVocabulary vocabulary(true, {"na", "name", "name\":", "name\" ", "no"});
    const auto forced = [&](const std::vector<std::string>& texts) {
        TokenMask mask(vocabulary.size());
        for (const std::string& text : texts) {
            mask.add(vocabulary.tokenize(text).front());
        }
        const Token token = guess_forced_text(mask, vocabulary).token;
        return std::string(token == no_token ? "" : vocabulary.spelling(token));
    };
    CHECK(forced({"n", "na", "name", "name\":"}) == "name\":");
    CHECK(forced({"n", "na", "name", "name\":", "name\" "}) == "name");
    CHECK(forced({"n", "na", "name", "no"}) == "n");
    CHECK(forced({"n", "y"}).empty());
}

TEST_CASE("the cost of rows is learnt through drift, noise and stalls") {
    for (const double row_share : {0.01, 0.2, 0.9}) {
        std::mt19937 random(1);
        const auto noise = [&] { return 0.95 + (static_cast<double>(random() % 100) / 1000); };
        StepCosts costs;
        double level = 0.02;
        for (int step = 0; step < 300; ++step) {
            level *= step == 150 ? 1.5 : 1.002;
            const int rows = step % 3 == 0 ? 2 << (step % 4) : 1;
            costs.note({rows}, level * (1 + (row_share * (rows - 1))) * noise() * (step % 37 == 5 ? 20 : 1));
        }
        CHECK(costs.seconds({1}) == doctest::Approx(level).epsilon(0.1).scale(0));
        for (const int rows : {2, 8, 16}) {
            CHECK(costs.seconds({rows}) / costs.seconds({1}) ==
                  doctest::Approx(1 + (row_share * (rows - 1))).epsilon(0.12));
        }
    }
}

TEST_CASE("a shape that has not been seen for long looks a little cheaper") {
    StepCosts costs;
    for (int step = 0; step < 100; ++step) {
        costs.note({step % 2 == 0 ? 1 : 2}, step % 2 == 0 ? 1 : 1.7);
    }
    const double fresh = costs.seconds({2}) / costs.seconds({1});
    for (int step = 0; step < 2000; ++step) {
        costs.note({1}, 1);
    }
    CHECK(costs.seconds({2}) / costs.seconds({1}) < 0.97 * fresh);
}

TEST_CASE("lengths follow the chances, the cost of rows and the room, and fall as the batch fills") {
    using Lengths = std::vector<int>;
    CHECK(choose_lengths({bid_of(0.99)}, 63, seconds_of) == Lengths{16});
    CHECK(choose_lengths({bid_of(0.99)}, 5, seconds_of) == Lengths{5});
    CHECK(choose_lengths({bid_of(0.7)}, 63, seconds_of) == Lengths{7});
    CHECK(choose_lengths({bid_of(0.05)}, 63, seconds_of) == Lengths{0});
    CHECK(choose_lengths({bid_of(0.3), bid_of(0.6), bid_of(0, 0)}, 63, seconds_of) == Lengths{1, 4, 0});
    CHECK(choose_lengths(std::vector(4, bid_of(0.7)), 63, seconds_of) == Lengths(4, 1));
    CHECK(choose_lengths(std::vector(8, bid_of(0.7)), 63, seconds_of) == Lengths(8, 0));

    const auto uneven_is_dear = [](const StepShape& shape) { return seconds_of(shape) * (shape.uneven ? 2 : 1); };
    CHECK(choose_lengths({bid_of(0.3), bid_of(0.6)}, 63, uneven_is_dear) == Lengths{3, 3});
}

TEST_CASE("memory that must be copied first gets only drafts that pay for it") {
    const auto length = [](double chance, int rollback) {
        Bid bid = bid_of(chance);
        bid.is_recurrent = true;
        bid.rollback = rollback;
        bid.copy_seconds = 0.5;
        return choose_lengths({bid}, 63, seconds_of).front();
    };
    CHECK(length(0.4, 0) == 0);
    CHECK(length(0.4, 2) == 2);
    CHECK(length(0.99, 2) == 16);
}

TEST_CASE("a rollback is trusted only after a step of one pass") {
    CHECK(can_roll_back({12, false}, 4, 3));
    CHECK_FALSE(can_roll_back({11, true}, 4, 3));
    CHECK_FALSE(can_roll_back({32, false}, 4, 3));
    CHECK_FALSE(can_roll_back({5, false}, 5, 3));
}

TEST_CASE("one stall does not make a cost prohibitive") {
    CHECK(blend_cost(0.01, 2) < 0.02);
    CHECK(blend_cost(0, 0.01) > 0);
}
