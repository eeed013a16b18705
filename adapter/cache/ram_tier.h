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
        uint64_t last_used = 0; // by the pool's count
        bool is_being_restored = false;

        bool can_go() const { return slot == no_slot && !is_being_restored; }
        double worth(uint64_t now) const {
            return worth_keeping(snapshot->transcript.length(), static_cast<double>(now - last_used));
        }
    };
    using Handle = std::shared_ptr<Entry>;

    const std::vector<Handle>& entries() const { return entries_; }

    void add(Entry entry) { entries_.push_back(std::make_shared<Entry>(std::move(entry))); }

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
    std::vector<Handle> least_valued_first(uint64_t now) const {
        std::vector<Handle> order;
        std::copy_if(entries_.begin(), entries_.end(), std::back_inserter(order),
                     [](const Handle& entry) { return entry->can_go(); });
        std::stable_sort(order.begin(), order.end(), [now](const Handle& left, const Handle& right) {
            return left->worth(now) < right->worth(now);
        });
        return order;
    }

  private:
    std::vector<Handle> entries_;
};

} // namespace kcpp
