#pragma once

#include "adapter/text/ban_list.h"

#include <list>
#include <memory>
#include <mutex>

namespace kcpp {

// Clients resend their list with every turn, so the last few compiled lists are kept, within a budget of bytes.
// Safe to use from many threads at once.
class BanCache {
  public:
    static constexpr size_t max_lists = 16;
    static constexpr size_t default_budget = 256'000'000;

    explicit BanCache(const Vocabulary& vocabulary, size_t budget = default_budget)
        : vocabulary_(vocabulary), budget_(budget) {}

    // Throws as BanList does.
    std::shared_ptr<const BanList> compile(const std::vector<Ban>& bans);

  private:
    struct Entry {
        std::shared_ptr<const BanList> list;
        size_t size;
    };

    std::shared_ptr<const BanList> reuse(const std::vector<Ban>& bans);

    const Vocabulary& vocabulary_;
    size_t budget_;
    std::mutex mutex_;
    std::list<Entry> entries_; // the last used first
    size_t used_ = 0;
};

} // namespace kcpp
