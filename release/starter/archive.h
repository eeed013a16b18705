// Reads what release/archive.py appended to this program. That file describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace starter {

namespace fs = std::filesystem;

// The single file itself is at fault, so no other folder would help.
struct Damaged : std::runtime_error {
    Damaged() : std::runtime_error("this file is damaged or incomplete. Download it again.") {}
};

struct Piece {
    uint64_t offset = 0;
    uint32_t packed_size = 0;
    uint32_t size = 0;
};

struct Entry {
    fs::path path;
    fs::path link_target; // empty for a file
    bool is_executable = false;
    uint64_t size = 0;
    std::vector<Piece> pieces;
};

class Archive {
  public:
    explicit Archive(fs::path file);

    // Differs between any two builds.
    const std::string& name() const { return name_; }
    const fs::path& program() const { return program_; }

    // Writes whatever the folder lacks. A file appears whole or not at all, so an interrupted call can be repeated.
    void unpack_into(const fs::path& folder) const;

  private:
    void read_index(const std::string& text);
    void unpack(const Entry& entry, const fs::path& target) const;

    fs::path file_;
    std::string name_;
    fs::path program_;
    std::vector<Entry> entries_;
};

} // namespace starter
