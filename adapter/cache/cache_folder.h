// The space that state files take in a folder, whichever model or process wrote them. Other files are left alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace kcpp {

struct CacheFile {
    std::filesystem::path path;
    uint64_t bytes = 0;
    std::filesystem::file_time_type last_used;
    bool is_partial = false;
};

// Empty if the folder cannot be read.
std::vector<CacheFile> list_cache_files(const std::filesystem::path& folder);
// A tenth of the space that the cache could have, up to 32 GiB.
uint64_t default_disk_budget(const std::filesystem::path& folder);
// Removes files until `bytes` more fit the budget: first those of a writer that died, then `replaced`, then those
// worth least. False if that is too little.
bool free_cache_space(const std::filesystem::path& folder, uint64_t budget, uint64_t bytes,
                      const std::filesystem::path& replaced = {});
// Makes the folder, private to the user, if it is missing. False if `bytes` more would nearly fill its disk.
bool prepare_cache_folder(const std::filesystem::path& folder, uint64_t bytes);

} // namespace kcpp
