#include "adapter/cache/hashing.h"
#include "adapter/runner/state_terms.h"
#include "tests/fuzz/native/targets.h"

#include <array>
#include <cstring>

namespace kcpp::fuzzing {
namespace {

constexpr int kinds = 3;
constexpr size_t word = sizeof(uint64_t);

RequestOptions asking_again(size_t dropped) {
    RequestOptions options;
    options.prompt = std::string("The ferry was late again, and nobody on the quay could say why.").substr(dropped);
    options.reply.max_length = 3;
    return options;
}

// Writes the checksum after that part, and gives where the next one begins.
size_t seal(std::string& file, size_t begin, uint64_t bytes, uint64_t seed) {
    if (begin > file.size() || bytes > file.size() || begin + bytes + word > file.size()) {
        return file.size();
    }
    const uint64_t checksum = hash_of(file.data() + begin, bytes, seed);
    std::memcpy(file.data() + begin + bytes, &checksum, word);
    return begin + bytes + word;
}

// Or the checksums would stop every change before it reached the parser.
void seal_all(std::string& file, const Model& model) {
    std::array<uint64_t, 3> opening{};
    file.copy(reinterpret_cast<char*>(opening.data()), sizeof opening);
    const size_t header = seal(file, 0, sizeof opening, 0);
    size_t next = seal(file, header, opening[2], 0);
    const StateFileReader reader(std::string_view(file), key_of(model.facts.state_terms), *model.vocabulary);
    uint64_t seed = hash_of(file.data() + header, opening[2]);
    for (const StatePiece& piece : reader.snapshot().pieces) {
        next = seal(file, next, piece.bytes, seed++);
    }
}

} // namespace

// The kind of memory in one byte, and a file.
void cache_files(std::string_view input) {
    Bench bench(static_cast<MemoryKind>(input.empty() ? 0 : static_cast<uint8_t>(input[0]) % kinds));
    std::string file(input.substr(input.empty() ? 0 : 1));
    try {
        seal_all(file, bench.model);
        bench.scheduler.cache().import_state(file);
    } catch (const BadStateFile&) {
        return;
    } catch (const InvalidArgument&) { // NOLINT(bugprone-empty-catch): the pool must serve after a refusal too
    }
    bench.complete(asking_again(0));
    bench.complete(asking_again(4));
}

void write_cache_files(const std::filesystem::path& folder) {
    for (int kind = 0; kind < kinds; ++kind) {
        Bench bench(static_cast<MemoryKind>(kind));
        bench.complete(asking_again(0));
        std::ofstream file(folder / ("seed-" + std::to_string(kind)), std::ios::binary);
        file.put(static_cast<char>(kind));
        bench.scheduler.cache().export_state(std::nullopt, [&](const void* data, size_t bytes) {
            file.write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
        });
    }
}

} // namespace kcpp::fuzzing
