#include "adapter/cache/checkpoints.h"
#include "adapter/cache/reuse_plan.h"
#include "tests/native/scripted/scripted_vocabulary.h"

#include <doctest/doctest.h>

#include <deque>
#include <numeric>

using namespace kcpp;

namespace {

// Tokens that occur in no other text.
Tokens text(int name, int length) {
    Tokens tokens(length);
    std::iota(tokens.begin(), tokens.end(), name * 10000);
    return tokens;
}

Tokens operator+(Tokens left, const Tokens& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

using Moves = std::vector<std::tuple<int, int, int>>;

Moves moves_of(const ReusePlan& plan) {
    Moves moves;
    for (const Move& move : plan.moves) {
        moves.emplace_back(move.from, move.to, move.length);
    }
    return moves;
}

struct Cache {
    const Tokens card = text(1, 400);
    const Tokens entry = text(2, 60);
    const Tokens old_turns = text(3, 200);
    const Tokens history = text(4, 2000);
    const Tokens new_turn = text(5, 200);

    std::deque<Transcript> transcripts;
    std::vector<Offer> offers;
    Costs costs{0.01, 0.05, 0.05, 0, 0};
    int most_staleness = 4096;

    Offer& hold(const Tokens& prompt, const Tokens& reply = {}) {
        Transcript& transcript = transcripts.emplace_back();
        for (const Token token : prompt + reply) {
            transcript.append_read(token);
        }
        transcript.identity = {0, transcripts.size(), count(prompt), count(prompt)};
        Offer& offer = offers.emplace_back();
        offer.transcript = &transcript;
        offer.can_shift = true;
        return offer;
    }

    ReusePlan plan(const Tokens& prompt, uint64_t owner = 0, bool exact = false) const {
        return plan_reuse({prompt, count(prompt) - 1, owner, exact}, offers, costs, most_staleness);
    }
};

} // namespace

TEST_CASE_FIXTURE(Cache, "a sequence is cut where little is lost, and otherwise its start is shared") {
    CHECK(plan(card).source == no_offer);
    hold(card + old_turns);
    CHECK(plan(card + new_turn).keep == 400);
    CHECK(plan(card + new_turn).in_place);
    offers[0].busy = true;
    CHECK_FALSE(plan(card + new_turn).in_place);
    hold(card + entry + history);
    const ReusePlan branch = plan(card + entry + new_turn);
    CHECK(std::tuple(branch.source, branch.keep, branch.in_place, branch.lineage) == std::tuple(1, 460, false, 0));
}

TEST_CASE_FIXTURE(Cache, "memory that cannot be rewound goes back to a checkpoint") {
    Offer& offer = hold(card + history);
    offer.is_rewindable = offer.can_shift = false;
    offer.checkpoints = {100, 390, 2000};
    offer.shortest_cut = 2400;
    CHECK(plan(card + new_turn).keep == 390);
    CHECK(plan(card + history + new_turn).keep == 2400);
    CHECK(plan(card + history).keep == 2000);
    CHECK(plan(entry + history).reused == 0);
}

TEST_CASE_FIXTURE(Cache, "when a middle run has gone, the rest is moved") {
    hold(card + old_turns + history);
    const ReusePlan shift = plan(card + history + new_turn);
    CHECK(moves_of(shift) == Moves{{600, 400, 2000}});
    CHECK(std::tuple(shift.keep, shift.reused, shift.approximate) == std::tuple(400, 2400, 2000));
    CHECK(shift.in_place);
    CHECK(shift.lineage == 1);
}

TEST_CASE_FIXTURE(Cache, "changed, added and removed runs are read, and the text between them is moved") {
    hold(card + entry + text(6, 300) + old_turns + text(7, 500) + history);
    const ReusePlan splice = plan(card + text(8, 90) + text(6, 300) + text(7, 500) + text(9, 40) + history + new_turn);
    CHECK(moves_of(splice) == Moves{{460, 490, 300}, {960, 790, 500}, {1460, 1330, 2000}});
    CHECK(splice.moves.back().changed == 60 + 90 + 200 + 40);
}

TEST_CASE_FIXTURE(Cache, "the newest stretch of a spliced prompt is read, and so are the first tokens") {
    hold(card + entry + history);
    CHECK(moves_of(plan(card + text(8, 60) + history)) == Moves{{460, 460, 2000 - 128}});
    CHECK(moves_of(plan(history + new_turn)) == Moves{{468, 8, 1992}});
    CHECK(moves_of(plan(text(8, 60) + card + entry + history + new_turn)) == Moves{{8, 68, 2452}});
}

TEST_CASE_FIXTURE(Cache, "a note that has moved past some turns does not lead the search astray") {
    hold(card + entry + history);
    CHECK(moves_of(plan(card + history + entry + new_turn)) == Moves{{460, 400, 2000}});
}

TEST_CASE_FIXTURE(Cache, "nothing is moved where reading is cheap, where that is forbidden, or for another owner") {
    hold(card + old_turns + history);
    const Tokens prompt = card + history + new_turn;
    CHECK(plan(prompt, 0, /*exact=*/true).reused == 400);
    CHECK(plan(prompt, 0, /*exact=*/true).lineage == 1);
    CHECK(plan(prompt, 7).reused == 400);
    costs.shift = 30;
    CHECK(plan(prompt).reused == 400);
    costs = {1e-4, 0, 0, 0, 0};
    CHECK(plan(prompt).reused == 400);
}

TEST_CASE_FIXTURE(Cache, "two conversations that quote one document are not joined") {
    const Tokens closing = text(9, 100);
    hold(entry + history + text(6, 20) + closing, text(7, 50));
    CHECK(plan(text(8, 60) + history + text(10, 20) + closing).reused == 0);
    CHECK(plan(text(8, 60) + history + text(6, 20) + closing).reused > 1900);
    // Its reply shows that it is the same one, though the closing words have gone.
    CHECK(plan(text(8, 60) + history + text(6, 20) + text(7, 50) + new_turn).reused > 1900);
}

TEST_CASE_FIXTURE(Cache, "one form that is filled in with two long texts is two conversations") {
    hold(history + card);
    CHECK(plan(text(8, 2000) + card).reused == 0);
    CHECK(plan(text(8, 2000) + card).lineage == 0);
}

TEST_CASE_FIXTURE(Cache, "a conversation that has gone on is known again though its end was edited") {
    hold(card + old_turns + history + entry);
    CHECK(plan(card + history + new_turn).reused == 400);
    transcripts[0].identity.own_from = 700;
    CHECK(plan(card + history + new_turn).reused == 2400);
    CHECK(plan(card + history + new_turn).own_from == 500);
}

TEST_CASE_FIXTURE(Cache, "approximate text is shared only within its conversation") {
    hold(card + history + entry);
    transcripts[0].exact = 400;
    CHECK(plan(card + history + entry + new_turn).approximate == 2060);
    CHECK(plan(card + history + entry + new_turn, 0, /*exact=*/true).reused == 400);
    CHECK(plan(card + history + new_turn).reused == 400);
}

TEST_CASE_FIXTURE(Cache, "text that would become too stale is read") {
    hold(card + old_turns + history);
    std::fill_n(transcripts[0].staleness.begin() + 1000, 500, most_staleness - 199);
    CHECK(moves_of(plan(card + history + new_turn)) == Moves{{600, 400, 400}, {1500, 1300, 1100}});
}

TEST_CASE_FIXTURE(Cache, "a stored conversation is restored if that is quicker than reading it") {
    hold(card);
    hold(card + history).restore_seconds = 1;
    CHECK(plan(card + history + new_turn).restore == 2400);
    CHECK(plan(card + text(4, 1000) + new_turn).restore == 1400);
    offers[1].restore_seconds = 30;
    CHECK(plan(card + history + new_turn).source == 0);
}

TEST_CASE_FIXTURE(Cache, "cached tokens stand in for others that spell the same text") {
    const scripted::ScriptedVocabulary vocabulary(true, {"abc", "bcd", "<s"});
    const Token abc = scripted::vocabulary_size;
    const Tokens start(300, 'x');
    const Tokens rest(300, 'y');
    hold(start, Tokens{'a', abc + 1, 'a', 'b', 'c'} + rest + Tokens{abc + 2, '>'} + rest);
    const Tokens prompt = start + Tokens{abc, 'd', abc} + rest + Tokens{scripted::bos} + start;
    const auto planned = [&](int most_growth) {
        return plan_reuse({prompt, count(prompt) - 1, 0, false, &vocabulary, most_growth}, offers, costs, 4096);
    };
    CHECK(std::tuple(planned(2).keep, planned(2).reused, planned(2).approximate) == std::tuple(605, 603, 303));
    CHECK(planned(2).respelt(prompt, transcripts[0].tokens) ==
          start + Tokens{'a', abc + 1, 'a', 'b', 'c'} + rest + Tokens{scripted::bos} + start);
    CHECK(planned(1).respelt(prompt, transcripts[0].tokens) == prompt);
}

TEST_CASE("checkpoints lie near the prompt's end, at its last message, and then further and further apart") {
    CHECK(checkpoint_places(2000, {}, 8, 128) == std::vector{1992, 1864, 1728, 1456, 912});
    CHECK(checkpoint_places(2000, {500, 1300, 1790, 1950, 1995}, 8, 128) ==
          std::vector{1992, 1950, 1790, 1580, 1160, 320});
    CHECK(checkpoint_places(2000, {}, 2, 500) == std::vector{1992, 1492});
    CHECK(checkpoint_places(8, {}, 8, 128).empty());
}

TEST_CASE("as a conversation grows, its checkpoints thin out with their distance from the end") {
    Checkpoints checkpoints;
    for (int length = 100; length <= 10000; length += 100) {
        checkpoints.thin_to(7, length);
        checkpoints.add({length, length == 9000 ? Landmark::prompt_end : Landmark::none, nullptr});
    }
    CHECK(checkpoints.latest_within(9000)->length == 9000);
    for (int edit = 6000; edit < 10000; edit += 50) {
        CAPTURE(edit);
        const Checkpoint* found = checkpoints.latest_within(edit);
        CHECK(edit - (found != nullptr ? found->length : 0) <= 100 + (2 * (10000 - edit)));
    }
}
