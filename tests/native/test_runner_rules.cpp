// The rules in runner.h, checked on the scripted runner and on llama.cpp alike, so that the two cannot drift apart.
#include "tests/native/rig.h"

#include <doctest/doctest.h>

using namespace kcpp;
using namespace kcpp::testing;

namespace {

DecodeResult read(Runner& runner, SequenceId sequence, int begin, int end, bool stop = false) {
    Batch batch;
    for (int position = begin; position < end; ++position) {
        batch.push_back({'a' + (position % 26), position, sequence, position == end - 1});
    }
    return runner.decode(batch, [stop] { return stop; });
}

void check_growth_and_removal(Runner& runner) {
    REQUIRE(read(runner, 0, 0, 10) == DecodeResult::done);
    CHECK(runner.span(0).end == 10);
    CHECK(runner.span(1).end == 0);
    CHECK_THROWS(read(runner, 0, 11, 12));
    CHECK_THROWS(read(runner, 0, 5, 6));
    const bool recurrent = runner.shape().kind == MemoryKind::recurrent;
    CHECK(runner.span(0).begin == (recurrent ? 9 : 0));
    CHECK(runner.remove(0, 8, to_the_end) == !recurrent);
    CHECK(runner.span(0).end == (recurrent ? 10 : 8));
    CHECK(runner.remove(0, 0, to_the_end));
    CHECK(read(runner, 0, 0, 10, /*stop=*/true) == DecodeResult::interrupted);
    CHECK(runner.remove(0, 0, to_the_end));
}

void check_sharing_and_shifting(Runner& runner) {
    read(runner, 0, 0, 20);
    runner.copy(0, 1, 0, 20);
    runner.remove(0, 5, 10);
    CHECK_THROWS(read(runner, 0, 5, 10));
    runner.shift(0, 10, 20, 3);
    CHECK(runner.span(0).end == 23);
    CHECK(runner.span(1).end == 23);
    runner.remove(0, 0, to_the_end);
    runner.remove(1, 0, to_the_end);

    // A splice: the tail is parked on a spare id while the gap is read.
    const SequenceId spare = runner.shape().sequences - 1;
    read(runner, 0, 0, 20);
    runner.copy(0, spare, 10, 20);
    runner.remove(0, 5, to_the_end);
    CHECK(read(runner, 0, 5, 10) == DecodeResult::done);
    runner.copy(spare, 0, 10, 20);
    runner.remove(spare, 0, to_the_end);

    int held = 20;
    for (; held < runner.shape().cells; held += 4) {
        REQUIRE(read(runner, 0, held, held + 4) == DecodeResult::done);
    }
    runner.copy(0, 1, 0, 100);
    CHECK(read(runner, 1, 100, 101) == DecodeResult::no_room);
    CHECK(runner.span(1).end == 100);
}

void check_checkpoints(Runner& runner) {
    read(runner, 0, 0, 20);
    const State state = runner.save_checkpoint(0);
    CHECK(state.size() == runner.checkpoint_size(0));
    for (int begin = 20; begin < 200; begin += 20) {
        read(runner, 0, begin, begin + 20);
    }
    CHECK_THROWS(runner.shift(0, 10, 20, 3));
    REQUIRE(runner.restore_checkpoint(0, state));
    CHECK(runner.remove(0, 20, to_the_end));
    CHECK(runner.span(0).end == 20);
    CHECK(read(runner, 0, 20, 30) == DecodeResult::done);
}

// A restored copy gives the same logits as the cells that it was taken from, even just after those were moved.
void check_saving(Runner& runner, int vocabulary_size) {
    const bool is_rewindable = runner.shape().kind == MemoryKind::rewindable;
    read(runner, 0, 0, 30);
    if (runner.shape().can_shift) {
        runner.remove(0, 5, 15);
        runner.shift(0, 15, 30, -10);
    }
    const int length = runner.span(0).end;
    for (int begin = 0, step = is_rewindable ? 10 : length; begin < length; begin += step) {
        const State state = runner.save(0, begin, begin + step);
        CHECK(state.size() == runner.saved_size(0, begin, begin + step));
        REQUIRE(runner.restore(1, state));
        CHECK(runner.span(1).end == begin + step);
    }
    read(runner, 0, length, length + 1);
    const std::vector<float> original(runner.logits(0), runner.logits(0) + vocabulary_size);
    runner.remove(0, 0, to_the_end);
    read(runner, 1, length, length + 1);
    const auto [worst, best] = std::minmax_element(original.begin(), original.end());
    float furthest = 0;
    for (int token = 0; token < vocabulary_size; ++token) {
        furthest = std::max(furthest, original[token] == runner.logits(0)[token]
                                          ? 0
                                          : std::abs(original[token] - runner.logits(0)[token]));
    }
    CHECK(furthest <= 0.001 * std::min(*best - *worst, 100.0F));
    runner.remove(1, 0, to_the_end);
}

void check_rules(const Model& model) {
    check_growth_and_removal(*model.runner);
    check_saving(*model.runner, model.vocabulary->size());
    if (model.runner->shape().kind == MemoryKind::rewindable) {
        check_sharing_and_shifting(*model.runner);
    } else {
        check_checkpoints(*model.runner);
    }
}

} // namespace

TEST_CASE("the scripted runner keeps the rules") {
    for (const MemoryKind kind : memory_kinds) {
        check_rules(scripted_model_of(kind, {256, 256}));
    }
}

TEST_CASE("the scripted runner refuses a window that was cut too far back") {
    const Model model = scripted_model_of(MemoryKind::window);
    read(*model.runner, 0, 0, 30);
    CHECK(model.runner->remove(0, 15, to_the_end));
    CHECK_THROWS_WITH(read(*model.runner, 0, 15, 16), "the window has lost tokens");
}

TEST_CASE("llama.cpp keeps the rules" * doctest::test_suite("real")) {
    check_rules(real_model({256, 256}));
}
