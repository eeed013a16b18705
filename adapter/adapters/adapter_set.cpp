#include "adapter/adapters/adapter_set.h"

#include "adapter/cache/hashing.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace kcpp {

AdapterSet::AdapterSet(std::vector<AppliedAdapter> members) {
    std::map<std::tuple<uint64_t, int, int>, AppliedAdapter> merged;
    for (AppliedAdapter& member : members) {
        member.first_layer = std::max(member.first_layer, member.adapter->first_layer);
        member.last_layer = std::min(member.last_layer, member.adapter->last_layer);
        const auto [place, is_new] =
            merged.emplace(std::tuple(member.adapter->content, member.first_layer, member.last_layer), member);
        place->second.scale += is_new ? 0 : member.scale;
    }
    for (const auto& [identity, member] : merged) {
        if (member.scale != 0 && member.first_layer <= member.last_layer) {
            const auto mix = [this](const auto&... values) { ((key_ = hash_of(&values, sizeof values, key_)), ...); };
            mix(member.adapter->content, member.scale, member.first_layer, member.last_layer);
            members_.push_back(member);
        }
    }
}

} // namespace kcpp
