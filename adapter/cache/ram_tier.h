// Conversations that have left the pool, and states that the user has saved by number.
#pragma once

#include "adapter/cache/snapshot.h"

namespace kcpp {

constexpr int no_slot = -1;

class RamTier {
  public:
    struct Entry {
        std::shared_ptr<Snapshot> snapshot;
        std::vector<SharedState> states; // one for each piece
        int slot = no_slot;
        bool is_being_restored = false;
        uint64_t added = 0;

        bool can_go() const { return slot == no_slot && !is_being_restored; }
    };
    using Handle = std::shared_ptr<Entry>;

    const std::vector<Handle>& entries() const { return entries_; }

    void add(Entry entry) {
        entry.added = ++additions_;
        entries_.push_back(std::make_shared<Entry>(std::move(entry)));
    }

    template <typename Test> void remove_where(const Test& test) {
        const auto holds = [&](const Handle& entry) { return test(*entry); };
        entries_.erase(std::remove_if(entries_.begin(), entries_.end(), holds), entries_.end());
    }

    template <typename Test> uint64_t bytes_where(const Test& test) const {
        uint64_t bytes = 0;
        for (const Handle& entry : entries_) {
            bytes += test(*entry) ? entry->snapshot->bytes() : 0;
        }
        return bytes;
    }

    uint64_t bytes() const {
        return bytes_where([](const Entry&) { return true; });
    }

    // Those that can go, in the order in which they would.
    std::vector<Handle> least_valued_first() const {
        std::vector<Handle> order;
        std::copy_if(entries_.begin(), entries_.end(), std::back_inserter(order),
                     [](const Handle& entry) { return entry->can_go(); });
        const auto value = [this](const Handle& entry) {
            return worth_keeping(entry->snapshot->transcript.length(), static_cast<double>(additions_ - entry->added));
        };
        std::stable_sort(order.begin(), order.end(),
                         [&](const Handle& left, const Handle& right) { return value(left) < value(right); });
        return order;
    }

  private:
    std::vector<Handle> entries_;
    uint64_t additions_ = 0;
};

} // namespace kcpp
