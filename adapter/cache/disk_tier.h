// One model's conversations on disk. The folder is the only record, so other processes may share it or empty it.
#pragma once

#include "adapter/cache/background_thread.h"
#include "adapter/cache/cache_folder.h"
#include "adapter/cache/cache_options.h"
#include "adapter/cache/state_file.h"

#include <set>

namespace kcpp {

// Used by one thread; it writes on another. A write that fails is dropped, and leaves nothing behind.
class DiskTier {
  public:
    struct Entry {
        CacheFile file;
        std::shared_ptr<const Snapshot> snapshot;
        int64_t written_at = 0;
    };
    using PieceSource = std::function<SharedState(int index)>;

    // `model_key` stands for all that a state's meaning depends on.
    DiskTier(const CacheOptions& options, uint64_t model_key, const Vocabulary& vocabulary);

    uint64_t budget() const { return budget_; }
    // As the folder is now.
    const std::vector<Entry>& entries();
    // Those, and the ones that are being written.
    std::vector<std::shared_ptr<const Snapshot>> snapshots();

    // Throws BadStateFile.
    StateFileReader open(const Entry& entry) const;
    void remove(const Entry& entry);

    // Replaces the file of that lineage. False if the budgets do not allow it, or `pieces` gave up with null.
    bool write(const std::shared_ptr<const Snapshot>& snapshot, const PieceSource& pieces);
    // Whether the last write of that lineage failed, so that its file is older than the caller was told.
    bool has_missed(uint64_t lineage) const { return missed_.count(lineage) != 0; }
    // Its file does not make way for those that are written from now on.
    void spare(uint64_t lineage) { spared_.insert(path_of(lineage)); }
    void spare_none() { spared_.clear(); }
    // False if it was stopped first.
    bool wait_for_writes(const std::function<bool()>& should_stop = nullptr);
    // At least what the writes under way still hold in memory.
    uint64_t queued_bytes();

  private:
    struct Upload;

    std::filesystem::path path_of(uint64_t lineage) const;
    void scan();
    void notice_finished_writes();
    bool charge(uint64_t bytes);

    std::filesystem::path folder_;
    uint64_t key_;
    const Vocabulary& vocabulary_;
    uint64_t budget_;
    uint64_t hourly_budget_;
    std::vector<std::pair<int64_t, uint64_t>> recent_writes_; // when, and how many bytes
    std::vector<Entry> entries_;
    std::optional<std::filesystem::file_time_type> scanned_; // the folder's time of change, when it was last scanned
    std::vector<std::shared_ptr<Upload>> queued_;
    std::set<uint64_t> missed_;
    std::set<std::filesystem::path> spared_;
    BackgroundThread writer_;
};

} // namespace kcpp
