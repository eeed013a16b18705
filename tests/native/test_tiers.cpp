#include "tests/native/story.h"

#include <fstream>
#include <thread>

#include <sys/resource.h>

using namespace kcpp;
using namespace kcpp::testing;
namespace fs = std::filesystem;

namespace {

constexpr int64_t bytes_per_token = 40; // of the scripted runner

std::string chat(int number, int length = 800) {
    return prose(length, number);
}

// Its pool holds one chat.
struct Machine {
    TemporaryFolder temporary;
    fs::path folder = temporary.path / "cache";
    CacheOptions options = on_a_slow_machine();
    MemoryKind kind = MemoryKind::rewindable;
    std::vector<std::string> words;
    std::optional<Rig> running;

    Machine() { options.folder = folder.string(); }

    Rig& rig() { return running ? *running : running.emplace(scripted_model_of(kind, {1024, 1024}, words), options); }
    int read(const std::string& prompt) { return ask(rig(), prompt).read_tokens; }
    void restart() {
        rig().shut_down();
        running.reset();
    }
    std::vector<CacheFile> files() const { return list_cache_files(folder); }
};

} // namespace

TEST_CASE("chats that have left the pool come back from RAM, and after a restart from disk") {
    for (const MemoryKind kind : memory_kinds) {
        CAPTURE(static_cast<int>(kind));
        Machine machine;
        machine.kind = kind;
        for (const int number : {1, 2, 3}) {
            machine.read(chat(number));
        }
        for (const int number : {1, 2, 3}) {
            CHECK(machine.read(chat(number) + " more") <= 5 + checkpoint_margin);
        }
        CHECK_FALSE(fs::exists(machine.folder));
        machine.restart();
        CHECK(machine.files().size() == 3);
        for (const int number : {3, 1, 2}) {
            CHECK(machine.read(chat(number) + " more still") <= 6 + checkpoint_margin);
        }
    }
}

TEST_CASE_FIXTURE(Machine, "a story that has rolled is restored and shifted, and replaces its file") {
    for (int roll = 0; roll < 24; roll += 6) {
        CHECK(read(chat(1, 99) + turns(roll, 16 + roll)) == (roll == 0 ? 900 : 300));
        restart();
        CHECK(files().size() == 1);
    }
}

TEST_CASE_FIXTURE(Machine, "a restored conversation shares the start that the pool has") {
    read(chat(1, 600) + chat(2, 300));
    restart();
    read(chat(1, 600) + chat(3, 60));
    CHECK(read(chat(1, 600) + chat(2, 300)) == 1);
    CHECK(rig().scheduler.pool().shared_cells(last_used(rig())) == 512);
}

TEST_CASE("throwaway requests go before a long chat, from the pool and from RAM") {
    CacheOptions options = on_a_slow_machine();
    SUBCASE("pool") {
        options.ram_bytes = 0;
    }
    options.ram_bytes = std::min(options.ram_bytes, 1300 * bytes_per_token);
    Rig rig(scripted_model_of(MemoryKind::rewindable, {1024, options.ram_bytes == 0 ? 2048 : 1024}), options);
    ask(rig, chat(1, 900));
    if (options.ram_bytes > 0) {
        ask(rig, chat(2, 1000));
    }
    for (int number = 3; number < 20; ++number) {
        ask(rig, chat(number, 70));
    }
    CHECK(ask(rig, chat(1, 900)).read_tokens == 1);
}

TEST_CASE_FIXTURE(Machine, "a throwaway request does not push a long chat out of RAM, but in time a later chat does") {
    options.folder.clear();
    options.ram_bytes = 950 * bytes_per_token;
    read(chat(1, 900));
    read(chat(2, 200));
    read(chat(3, 1000));
    CHECK(read(chat(1, 900)) == 1);

    for (int round = 0; round < 3; ++round) {
        read(chat(4, 800));
        read(chat(5, 1000));
    }
    CHECK(read(chat(4, 800)) == 1);
}

TEST_CASE_FIXTURE(Machine, "a side request that retells a chat under another opening does not replace it") {
    read(chat(1, 400) + turns(0, 10));
    read(chat(2, 40) + turns(0, 10));
    CHECK(read(chat(1, 400) + turns(0, 11)) == 50);
}

TEST_CASE_FIXTURE(Machine, "a story that opens with a long and changing entry stays one conversation") {
    for (const int entry : {1, 2, 3}) {
        read(chat(entry, 280) + turns(0, 14));
    }
    restart();
    CHECK(files().size() == 1);
}

TEST_CASE("what RAM cannot hold goes to disk") {
    for (const int64_t chats_in_ram : {0, 1}) {
        Machine machine;
        machine.options.ram_bytes = chats_in_ram * 1200 * bytes_per_token;
        for (int round = 0; round < 2; ++round) {
            for (const int number : {1, 2, 3, 4}) {
                CHECK((machine.read(chat(number)) == 1) == (round == 1));
                CHECK(machine.rig().cache().ram_bytes() <= machine.options.ram_bytes);
            }
        }
    }
}

TEST_CASE_FIXTURE(Machine, "a file is not written again for a few new tokens") {
    options.fixed_costs->read_token = 0.005;
    read(chat(1, 600));
    restart();
    const uint64_t first_size = files().at(0).bytes;
    read(chat(1, 650));
    restart();
    CHECK(files().at(0).bytes == first_size);
    read(chat(1, 900));
    rig().cache().write_to_disk(/*last_chance=*/false, nullptr);
    CHECK(files().at(0).bytes > first_size);
}

TEST_CASE_FIXTURE(Machine, "the disk keeps to its size, and other files there are left alone") {
    options.disk_bytes = 2000 * bytes_per_token;
    fs::create_directory(folder);
    std::ofstream(folder / "notes.txt") << std::string(options.disk_bytes, 'x');
    for (const auto& [number, length] : {std::pair(1, 900), std::pair(2, 300), std::pair(3, 600)}) {
        read(chat(number, length));
        restart();
    }
    CHECK(files().size() == 2);
    CHECK(read(chat(1, 900)) == 1);
    CHECK(fs::exists(folder / "notes.txt"));
}

TEST_CASE_FIXTURE(Machine, "on a full disk, the story in use is not pushed out by older or much shorter ones") {
    options.disk_bytes = 1300 * bytes_per_token;
    read(chat(1, 900));
    read(chat(2, 800));
    restart();
    read(chat(3, 300));
    restart();
    CHECK(files().size() == 1);
    CHECK(read(chat(2, 800)) == 1);
}

TEST_CASE_FIXTURE(Machine, "a write that has failed is made again") {
    read(chat(1, 300));
    restart();
    read(chat(1, 900));
    fs::rename(folder, temporary.path / "aside");
    std::ofstream(folder) << "in the way";
    rig().cache().write_to_disk(/*last_chance=*/false, nullptr);
    fs::remove(folder);
    fs::rename(temporary.path / "aside", folder);
    restart();
    CHECK(read(chat(1, 900)) == 1);
}

TEST_CASE_FIXTURE(Machine, "writes keep to their budget for an hour, across restarts") {
    options.disk_bytes_per_hour = 2100 * bytes_per_token;
    for (const int number : {1, 2, 3}) {
        read(chat(number));
        restart();
    }
    CHECK(files().size() == 2);
}

TEST_CASE_FIXTURE(Machine, "a write that is stopped, or has no folder, leaves nothing") {
    read(chat(1));
    int asked = 0;
    rig().cache().write_to_disk(false, [&] { return ++asked > 2; });
    running.reset();
    CHECK(files().empty());

    std::ofstream(temporary.path / "file") << "in the way";
    options.folder = (temporary.path / "file" / "cache").string();
    read(chat(1));
    restart();
    CHECK(read(chat(1)) == 801);
}

TEST_CASE_FIXTURE(Machine, "files are private, and for one model only") {
    read(chat(1));
    restart();
    CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
    const fs::path first = files().at(0).path;
    CHECK(fs::status(first).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

    words = {"<another vocabulary>"};
    CHECK(rig().complete(asking(chat(1), 1)).usage().reused_tokens == 0);
    restart();
    REQUIRE(files().size() == 2);
    const fs::path second = files()[files()[0].path == first ? 1 : 0].path;
    fs::copy_file(first, second, fs::copy_options::overwrite_existing);
    CHECK(rig().complete(asking(chat(1), 1)).usage().reused_tokens == 0);
    CHECK(fs::exists(first));
    CHECK_FALSE(fs::exists(second));
}

TEST_CASE("a damaged file is dropped, and the prompt is read") {
    for (const MemoryKind kind : {MemoryKind::rewindable, MemoryKind::recurrent}) {
        Machine machine;
        machine.kind = kind;
        machine.read(chat(1, 300));
        machine.restart();
        const CacheFile file = machine.files().at(0);
        std::string whole(file.bytes, '\0');
        std::ifstream(file.path, std::ios::binary).read(whole.data(), count(whole));
        for (const int at : {0, 9, 17, 25, 40, 200, 2000, 4000, count(whole) - 9, count(whole) - 1}) {
            for (const bool is_cut : {false, true}) {
                CAPTURE(at);
                std::string damaged = whole.substr(0, is_cut ? at : whole.size());
                if (!is_cut) {
                    damaged[at] = static_cast<char>(~damaged[at]);
                }
                std::ofstream(file.path, std::ios::binary) << damaged;
                CHECK(machine.read(chat(1, 300)) > checkpoint_margin);
                CHECK_FALSE(fs::exists(file.path));
                machine.running.reset();
            }
        }
    }
}

TEST_CASE_FIXTURE(Machine, "a file that is removed or added while the model runs is noticed") {
    read(chat(1));
    restart();
    const fs::path path = files().at(0).path;
    rig();
    fs::rename(path, temporary.path / "aside");
    CHECK(read(chat(1, 300)) == 301);
    std::this_thread::sleep_for(std::chrono::milliseconds(20)); // a folder's time of change is coarse
    fs::rename(temporary.path / "aside", path);
    CHECK(read(chat(1)) == 1);
}

TEST_CASE_FIXTURE(Machine, "going back to a numbered state does not cost the story that went on from it") {
    read(chat(1, 99) + turns(0, 8));
    rig().cache().save_slot(0);
    read(chat(1, 99) + turns(2, 17));
    CHECK(read(chat(1, 99) + turns(0, 8) + chat(2, 400)) == 400);
    CHECK(read(chat(1, 99) + turns(2, 17)) == 1);
}

TEST_CASE("a numbered state stays until it is cleared") {
    for (const MemoryKind kind : memory_kinds) {
        CacheOptions options = on_a_slow_machine();
        options.ram_bytes = (kind == MemoryKind::rewindable ? 1000 : 3000) * bytes_per_token;
        Rig rig(scripted_model_of(kind, {1024, 1024}), options);
        Smartcache& cache = rig.cache();
        CHECK_THROWS_WITH(cache.save_slot(0), "there is no conversation to save yet");
        ask(rig, chat(1));
        cache.save_slot(2);
        CHECK(cache.slot_size(2).tokens == 810);
        CHECK(cache.slot_size(2).bytes == cache.current_size().bytes);
        for (const int number : {2, 3, 4}) {
            ask(rig, chat(number));
        }
        CHECK_THROWS_WITH(cache.save_slot(0), doctest::Contains("RAM budget"));
        CHECK_THROWS_WITH(cache.load_slot(0), "holds no saved state");
        cache.load_slot(2);
        rig.check_books();
        cache.clear_slots();
        CHECK(cache.slot_size(2).tokens == 0);
        CHECK(ask(rig, chat(1)).read_tokens <= checkpoint_margin);
    }
}

// The sanitizers open a pipe to check an object's type, and take their own failure for ours.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE_FIXTURE(Machine, "a file that cannot be opened just now is not taken for damaged") {
    read(chat(1));
    restart();
    rig();
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit none{0, limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    const int tokens = read(chat(1, 300));
    setrlimit(RLIMIT_NOFILE, &limit);
    CHECK(tokens == 301);
    CHECK(files().size() == 1);
}
#endif
