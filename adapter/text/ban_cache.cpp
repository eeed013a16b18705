#include "adapter/text/ban_cache.h"

namespace kcpp {

std::shared_ptr<const BanList> BanCache::compile(const std::vector<Ban>& bans) {
    std::unique_lock lock(mutex_);
    if (auto known = reuse(bans)) {
        return known;
    }
    // A long list must not hold up other requests, one of which may meanwhile bring the same list.
    lock.unlock();
    auto list = std::make_shared<const BanList>(bans, vocabulary_);
    const size_t size = list->memory_size();
    if (size > budget_) {
        return list;
    }
    lock.lock();
    if (auto known = reuse(bans)) {
        return known;
    }
    entries_.push_front({list, size});
    used_ += size;
    while (entries_.size() > max_lists || used_ > budget_) {
        used_ -= entries_.back().size;
        entries_.pop_back();
    }
    return list;
}

std::shared_ptr<const BanList> BanCache::reuse(const std::vector<Ban>& bans) {
    const auto found =
        std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.list->bans() == bans; });
    if (found == entries_.end()) {
        return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found);
    return found->list;
}

} // namespace kcpp
