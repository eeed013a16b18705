// One conversation on disk. Numbers are in the machine's byte order, and every part is followed by its checksum:
//   magic, format version, the header's length
//   header: the model's key, when it was written, the conversation's books, the list of pieces
//   each piece, as the runner gave it
#pragma once

#include "adapter/cache/snapshot.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>

namespace kcpp {

constexpr uint64_t state_file_version = 2;
constexpr std::string_view state_file_extension = ".kcppstate";
constexpr std::string_view partial_file_extension = ".kcpppart";

uint64_t state_file_bytes(const Snapshot& snapshot);

// Gets the next bytes, and throws if it cannot take them.
using ByteSink = std::function<void(const void* data, size_t bytes)>;

class StateWriter {
  public:
    StateWriter(ByteSink sink, uint64_t key, const Snapshot& snapshot);

    void add(const State& piece);

  private:
    void write_checked(const void* data, size_t bytes, uint64_t checksum);

    ByteSink sink_;
    uint64_t next_seed_ = 0;
};

// The file appears whole or not at all, and only its owner can read it. Each call throws if it fails.
class StateFileWriter {
  public:
    StateFileWriter(std::filesystem::path path, uint64_t key, const Snapshot& snapshot);
    ~StateFileWriter();
    StateFileWriter(const StateFileWriter&) = delete;
    StateFileWriter& operator=(const StateFileWriter&) = delete;

    void add(const State& piece);
    void finish();

  private:
    std::filesystem::path path_;
    std::filesystem::path partial_path_;
    std::ofstream file_;
    std::optional<StateWriter> writer_;
};

struct BadStateFile : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// It may be sound: the process may only be out of descriptors.
struct UnopenedStateFile : BadStateFile {
    UnopenedStateFile() : BadStateFile("it cannot be opened") {}
};

// Throws BadStateFile for a file that is damaged, cut short, or made for another model, before the runner sees it.
class StateFileReader {
  public:
    StateFileReader(const std::filesystem::path& path, uint64_t key, const Vocabulary& vocabulary);
    // From a file's bytes, which must outlive the reader.
    StateFileReader(std::string_view bytes, uint64_t key, const Vocabulary& vocabulary);

    const Snapshot& snapshot() const { return snapshot_; }
    int64_t written_at() const { return written_at_; } // seconds since 1970
    State piece(int index);

  private:
    void read_header(uint64_t file_bytes, uint64_t key, const Vocabulary& vocabulary);
    bool read(void* data, uint64_t bytes);
    State read_checked(uint64_t bytes, uint64_t seed);

    std::ifstream file_; // or else:
    std::string_view bytes_;
    uint64_t position_ = 0;
    Snapshot snapshot_;
    int64_t written_at_ = 0;
    uint64_t first_seed_ = 0;
    std::vector<uint64_t> offsets_;
};

} // namespace kcpp
