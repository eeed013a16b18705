// The space that state files take in a folder, whichever model or process wrote them. Other files are left alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <vector>

namespace kcpp {

struct CacheFile {
    std::filesystem::path path;
    uint64_t bytes = 0;
    std::filesystem::file_time_type last_used;
    bool is_partial = false;
};

struct NewCacheFile {
    std::filesystem::path path;
    uint64_t bytes = 0;
    std::set<std::filesystem::path> spared; // these do not make way for it
};

// Empty if the folder cannot be read.
std::vector<CacheFile> list_cache_files(const std::filesystem::path& folder);
// A tenth of the space that the cache could have, up to 32 GiB.
uint64_t default_disk_budget(const std::filesystem::path& folder);
// Removes files until the new one fits the budget: first those of a writer that died, then the one that it replaces,
// then those worth least, unless they are worth far more than it. False, with nothing removed, if that is too little.
bool free_cache_space(const std::filesystem::path& folder, uint64_t budget, const NewCacheFile& wanted);
// Whether that would succeed.
bool has_cache_space(const std::filesystem::path& folder, uint64_t budget, const NewCacheFile& wanted);
// Makes the folder, private to the user, if it is missing. False if `bytes` more would nearly fill its disk.
bool prepare_cache_folder(const std::filesystem::path& folder, uint64_t bytes);

} // namespace kcpp
