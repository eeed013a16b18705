#include "adapter/cache/disk_tier.h"

#include "adapter/cache/hashing.h"

#include <ctime>
#include <iomanip>
#include <map>
#include <sstream>

namespace kcpp {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t default_hourly_budget = uint64_t{16} << 30U;
constexpr int64_t seconds_in_an_hour = 3600;
constexpr auto stop_check_interval = std::chrono::milliseconds(2);

std::string hexadecimal(uint64_t number) {
    std::ostringstream text;
    text << std::hex << std::setfill('0') << std::setw(16) << number;
    return text.str();
}

} // namespace

// A file that is being written. After a failure, the rest of its steps do nothing.
struct DiskTier::Upload {
    std::shared_ptr<const Snapshot> snapshot;
    std::optional<StateFileWriter> file;
    bool is_whole = false;

    template <typename Step> void attempt(const Step& step) {
        try {
            step();
        } catch (const std::exception&) {
            file.reset();
        }
    }
};

DiskTier::DiskTier(const CacheOptions& options, uint64_t model_key, const Vocabulary& vocabulary)
    : folder_(fs::u8path(options.folder)), key_(hash_of(&model_key, sizeof model_key, state_file_version)),
      vocabulary_(vocabulary), budget_(options.disk_bytes < 0 ? default_disk_budget(folder_) : options.disk_bytes),
      hourly_budget_(options.disk_bytes_per_hour < 0 ? default_hourly_budget : options.disk_bytes_per_hour) {
    free_cache_space(folder_, budget_, {});
    // A restart does not begin a new hour.
    for (const Entry& entry : entries()) {
        recent_writes_.emplace_back(entry.written_at, entry.file.bytes);
    }
}

const std::vector<DiskTier::Entry>& DiskTier::entries() {
    notice_finished_writes();
    std::error_code ignored;
    if (const auto changed = fs::last_write_time(folder_, ignored); changed != scanned_) {
        scanned_ = changed;
        scan();
    }
    return entries_;
}

fs::path DiskTier::path_of(uint64_t lineage) const {
    return folder_ / (hexadecimal(key_) + "-" + hexadecimal(lineage) + std::string(state_file_extension));
}

void DiskTier::scan() {
    std::map<fs::path, Entry> known;
    for (const Entry& entry : std::exchange(entries_, {})) {
        known.emplace(entry.file.path.filename(), entry);
    }
    for (const CacheFile& file : list_cache_files(folder_)) {
        if (file.is_partial || file.path.filename().u8string().rfind(hexadecimal(key_), 0) != 0) {
            continue;
        }
        const auto old = known.find(file.path.filename());
        if (old != known.end() && old->second.file.last_used == file.last_used &&
            old->second.file.bytes == file.bytes) {
            entries_.push_back(old->second);
            continue;
        }
        try {
            const StateFileReader reader(file.path, key_, vocabulary_);
            entries_.push_back({file, std::make_shared<const Snapshot>(reader.snapshot()), reader.written_at()});
        } catch (const UnopenedStateFile&) {
            continue;
        } catch (const BadStateFile&) {
            std::error_code ignored;
            fs::remove(file.path, ignored);
        }
    }
}

void DiskTier::notice_finished_writes() {
    if (!queued_.empty() && writer_.wait_until_idle({})) {
        for (const auto& upload : std::exchange(queued_, {})) {
            const uint64_t lineage = upload->snapshot->transcript.identity.lineage;
            missed_.erase(lineage);
            if (!upload->is_whole) {
                missed_.insert(lineage);
            }
        }
        scanned_.reset();
    }
}

std::vector<std::shared_ptr<const Snapshot>> DiskTier::snapshots() {
    std::vector<std::shared_ptr<const Snapshot>> all;
    for (const Entry& entry : entries()) {
        all.push_back(entry.snapshot);
    }
    for (const auto& upload : queued_) {
        all.push_back(upload->snapshot);
    }
    return all;
}

StateFileReader DiskTier::open(const Entry& entry) const {
    std::error_code ignored;
    fs::last_write_time(entry.file.path, fs::file_time_type::clock::now(), ignored);
    return {entry.file.path, key_, vocabulary_};
}

void DiskTier::remove(const Entry& entry) {
    const fs::path path = entry.file.path;
    std::error_code ignored;
    fs::remove(path, ignored);
    const auto is_it = [&](const Entry& other) { return other.file.path == path; };
    entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_it), entries_.end());
}

bool DiskTier::charge(uint64_t bytes) {
    const auto now = static_cast<int64_t>(std::time(nullptr));
    const auto is_past = [now](const auto& write) { return now - write.first >= seconds_in_an_hour; };
    recent_writes_.erase(std::remove_if(recent_writes_.begin(), recent_writes_.end(), is_past), recent_writes_.end());
    uint64_t written = bytes;
    for (const auto& write : recent_writes_) {
        written += write.second;
    }
    if (written <= hourly_budget_) {
        recent_writes_.emplace_back(now, bytes);
    }
    return written <= hourly_budget_;
}

bool DiskTier::write(const std::shared_ptr<const Snapshot>& snapshot, const PieceSource& pieces) {
    const uint64_t bytes = state_file_bytes(*snapshot);
    const NewCacheFile wanted{path_of(snapshot->transcript.identity.lineage), bytes, spared_};
    if (bytes > budget_ || !has_cache_space(folder_, budget_, wanted) || !charge(bytes)) {
        return false;
    }
    const auto upload = std::make_shared<Upload>();
    upload->snapshot = snapshot;
    writer_.post([this, upload, wanted] {
        upload->attempt([&] {
            if (prepare_cache_folder(folder_, wanted.bytes) && free_cache_space(folder_, budget_, wanted)) {
                upload->file.emplace(wanted.path, key_, *upload->snapshot);
            }
        });
    });
    for (int index = 0; index < count(snapshot->pieces); ++index) {
        SharedState piece = pieces(index);
        if (!piece) {
            writer_.post([upload] { upload->file.reset(); });
            recent_writes_.back().second = bytes / snapshot->pieces.size() * index;
            return false;
        }
        writer_.post([upload, piece = std::move(piece)] {
            upload->attempt([&] { upload->file ? upload->file->add(*piece) : void(); });
        });
    }
    writer_.post([upload] {
        upload->attempt([&] { upload->file ? upload->file->finish() : void(); });
        upload->is_whole = upload->file.has_value();
        upload->file.reset();
    });
    queued_.push_back(upload);
    return true;
}

bool DiskTier::wait_for_writes(const std::function<bool()>& should_stop) {
    while (!(should_stop && should_stop())) {
        if (writer_.wait_until_idle(stop_check_interval)) {
            return true;
        }
    }
    return false;
}

uint64_t DiskTier::queued_bytes() {
    notice_finished_writes();
    uint64_t bytes = 0;
    for (const auto& upload : queued_) {
        bytes += upload->snapshot->bytes();
    }
    return bytes;
}

} // namespace kcpp
