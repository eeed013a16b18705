// What differs between systems: posix.cpp and windows.cpp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace starter {

namespace fs = std::filesystem;

fs::path own_file();

// Where to unpack, the best first. The first is within `cache_folder()` of kcpp/_paths.py.
std::vector<fs::path> candidate_folders();

// Makes the folder. Throws if another user could put files there, or if programs cannot run from it.
void prepare_folder(const fs::path& folder);

// Ends with the process, however that ends.
class FileLock {
  public:
    enum class Kind : uint8_t { exclusive, exclusive_if_free, shared_with_program };

    FileLock(const fs::path& file, Kind kind);
    ~FileLock();
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;

    bool is_held() const { return is_held_; }

  private:
    intptr_t handle_;
    bool is_held_;
};

// Runs the program in place of this one, with the same arguments, and with KCPP_SINGLE_FILE set.
int become(const fs::path& program, const fs::path& single_file, char** arguments);

// A window that the system opened for this program alone would close before its last words were read.
void keep_console_open();

} // namespace starter
