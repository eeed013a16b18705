// The thread sanitizer cannot see into OpenMP's library, and would take all that a team of threads does for a race.
// These stand in front of its functions, and tell the sanitizer what each of them orders.
#include <sanitizer/tsan_interface.h>

#include <dlfcn.h>

namespace {

struct Region {
    void (*body)(void*);
    void* data;
    char end;
    char barriers[2]; // a quick thread reaches the next one before a slow one has left the last
};

thread_local Region* region = nullptr;
thread_local unsigned barriers_passed = 0;

template <typename Function> Function* original(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void run_member(void* given) {
    __tsan_acquire(given);
    region = static_cast<Region*>(given);
    barriers_passed = 0;
    region->body(region->data);
    __tsan_release(&region->end);
}

} // namespace

extern "C" [[gnu::visibility("default")]] void GOMP_parallel(void (*body)(void*), void* data, unsigned threads,
                                                             unsigned flags) {
    static auto* const parallel = original<decltype(GOMP_parallel)>("GOMP_parallel");
    Region team{body, data, 0, {}};
    __tsan_release(&team);
    parallel(run_member, &team, threads, flags);
    __tsan_acquire(&team.end);
}

extern "C" [[gnu::visibility("default")]] void GOMP_barrier() {
    static auto* const barrier = original<decltype(GOMP_barrier)>("GOMP_barrier");
    char* const place = &region->barriers[barriers_passed++ % 2];
    __tsan_release(place);
    barrier();
    __tsan_acquire(place);
}
