#include "adapter/runner/capacity.h"

#include <doctest/doctest.h>

using namespace kcpp;

namespace {

constexpr int64_t megabyte = 1 << 20;
constexpr int64_t gigabyte = 1 << 30;

struct Machine {
    LoadOptions options;
    MemoryKind kind = MemoryKind::rewindable;
    Bytes spare = {16 * gigabyte, 16 * gigabyte};
    int64_t gpu_bytes_per_context = 100 * megabyte;
    int64_t ram_bytes_per_sequence = 0;

    Capacity choose() const {
        return grow_capacity(least_capacity(options, kind, 32768, false), options, kind, spare,
                             [this](const Capacity& capacity) {
                                 return Bytes{capacity.sequences * ram_bytes_per_sequence,
                                              capacity.pool_size * gpu_bytes_per_context / 8192};
                             });
    }
};

} // namespace

TEST_CASE_FIXTURE(Machine, "the pool grows only while that takes a small share of spare memory") {
    CHECK(choose().pool_size == 4 * 8192);
    gpu_bytes_per_context = gigabyte;
    CHECK(choose().pool_size == 2 * 8192);
    gpu_bytes_per_context = 2 * gigabyte;
    CHECK(choose().pool_size == 8192);
}

TEST_CASE_FIXTURE(Machine, "a full GPU keeps the pool at one context, however much RAM is free") {
    spare = {500 * gigabyte, -megabyte};
    CHECK(choose().pool_size == 8192);
    CHECK(choose().parallel_requests == 8);
}

TEST_CASE_FIXTURE(Machine, "fewer requests run at once where each holds a large state") {
    kind = MemoryKind::recurrent;
    ram_bytes_per_sequence = 300 * megabyte;
    CHECK(choose().parallel_requests == 4);
    CHECK(choose().sequences == 4 + 2);
    spare.front() = gigabyte;
    CHECK(choose().parallel_requests == 1);
}

TEST_CASE_FIXTURE(Machine, "sizes that the user set are kept, or refused if they conflict") {
    options.context_size = 2048;
    options.pool_size = 3000;
    options.parallel_requests = 20;
    CHECK(choose().context_size == 2048);
    CHECK(choose().pool_size == 3000);
    CHECK(choose().parallel_requests == 20);
    options.pool_size = 1024;
    CHECK_THROWS_AS(choose(), InvalidArgument);
    options.context_size = 0;
    CHECK(choose().context_size == 1024);
}

TEST_CASE_FIXTURE(Machine, "the context passes the trained length only if asked, and never a position table") {
    CHECK(least_capacity(options, kind, 1024, false).context_size == 1024);
    options.context_size = 4096;
    CHECK(least_capacity(options, kind, 1024, false).context_size == 4096);
    CHECK(least_capacity(options, kind, 1024, true).context_size == 1024);
}
