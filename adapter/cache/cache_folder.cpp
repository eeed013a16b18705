#include "adapter/cache/cache_folder.h"

#include "adapter/cache/state_file.h"

#include <optional>

namespace kcpp {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t largest_default_budget = uint64_t{32} << 30U;
constexpr uint64_t disk_share_divisor = 10;
constexpr uint64_t bytes_left_free = uint64_t{512} << 20U;
constexpr double hours_until_abandoned = 0.25;
constexpr double far_more = 2;

uint64_t total_bytes(const std::vector<CacheFile>& files) {
    return std::accumulate(files.begin(), files.end(), uint64_t{0},
                           [](uint64_t sum, const CacheFile& file) { return sum + file.bytes; });
}

uint64_t free_bytes(fs::path path) {
    std::error_code error;
    while (!fs::exists(path, error) && path.has_relative_path()) {
        path = path.parent_path();
    }
    const fs::space_info space = fs::space(path.empty() ? "." : path, error);
    return error ? 0 : space.available;
}

std::optional<std::vector<fs::path>> files_in_the_way(const fs::path& folder, uint64_t budget,
                                                      const NewCacheFile& wanted) {
    const auto now = fs::file_time_type::clock::now();
    const auto hours_unused = [now](const CacheFile& file) {
        return std::max(0.0, std::chrono::duration<double, std::ratio<3600>>(now - file.last_used).count());
    };
    // Only its size says what another model's file would cost to read again.
    const auto worth = [&](const CacheFile& file) {
        return worth_keeping(static_cast<double>(file.bytes), hours_unused(file));
    };
    const auto order = [&](const CacheFile& file) {
        return std::tuple(!file.is_partial, file.path != wanted.path, worth(file));
    };
    const auto can_go = [&](const CacheFile& file) {
        return wanted.bytes == 0 || file.path == wanted.path ||
               (wanted.spared.count(file.path) == 0 && worth(file) <= far_more * static_cast<double>(wanted.bytes));
    };
    std::vector<CacheFile> files = list_cache_files(folder);
    std::sort(files.begin(), files.end(),
              [&](const CacheFile& left, const CacheFile& right) { return order(left) < order(right); });
    uint64_t needed = total_bytes(files) + wanted.bytes;
    std::vector<fs::path> paths;
    for (const CacheFile& file : files) {
        if (file.is_partial ? hours_unused(file) > hours_until_abandoned : needed > budget && can_go(file)) {
            paths.push_back(file.path);
            needed -= file.bytes;
        }
    }
    return needed <= budget ? std::optional(paths) : std::nullopt;
}

} // namespace

std::vector<CacheFile> list_cache_files(const fs::path& folder) {
    std::vector<CacheFile> files;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        const bool is_partial = entry->path().extension() == partial_file_extension;
        std::error_code no_size;
        std::error_code no_time;
        CacheFile file{entry->path(), entry->file_size(no_size), entry->last_write_time(no_time), is_partial};
        if (!no_size && !no_time && (is_partial || entry->path().extension() == state_file_extension)) {
            files.push_back(std::move(file));
        }
    }
    return files;
}

uint64_t default_disk_budget(const fs::path& folder) {
    return std::min((free_bytes(folder) + total_bytes(list_cache_files(folder))) / disk_share_divisor,
                    largest_default_budget);
}

bool free_cache_space(const fs::path& folder, uint64_t budget, const NewCacheFile& wanted) {
    const auto paths = files_in_the_way(folder, budget, wanted);
    std::error_code error;
    return paths && std::all_of(paths->begin(), paths->end(),
                                [&](const fs::path& path) { return fs::remove(path, error) || !error; });
}

bool has_cache_space(const fs::path& folder, uint64_t budget, const NewCacheFile& wanted) {
    return files_in_the_way(folder, budget, wanted).has_value();
}

bool prepare_cache_folder(const fs::path& folder, uint64_t bytes) {
    if (fs::create_directories(folder)) {
        fs::permissions(folder, fs::perms::owner_all);
    }
    return free_bytes(folder) >= bytes + bytes_left_free;
}

} // namespace kcpp
