#include "adapter/adapters/adapter_shelf.h"

#include "adapter/cache/hashing.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace kcpp {

AdapterFile examine_adapter(const std::string& path, AdapterKind kind, const std::string& model_path) {
    constexpr size_t piece_bytes = size_t{1} << 20U;
    AdapterFile examined{path, kind, 0, model_path};
    std::ifstream file(std::filesystem::u8path(path), std::ios::binary);
    std::string piece(piece_bytes, '\0');
    while (file.read(piece.data(), piece_bytes).gcount() > 0) {
        examined.content = hash_of(piece.data(), file.gcount(), examined.content);
    }
    if (!file.eof()) {
        throw LoadFailed("it cannot be read. Check the path, and who may read the file");
    }
    return examined;
}

AdapterSet AdapterShelf::set_of(const std::vector<AdapterUse>& uses) const {
    const std::scoped_lock lock(mutex_);
    std::vector<AppliedAdapter> members;
    for (const AdapterUse& use : uses) {
        const auto found = loaded_.find(use.id);
        if (found == loaded_.end()) {
            throw InvalidArgument("adapters", "no adapter with the id " + std::to_string(use.id) + " is loaded");
        }
        if (!std::isfinite(use.scale)) {
            throw InvalidArgument("adapters", "a scale must be finite");
        }
        const Adapter& adapter = *found->second;
        const bool has_range = adapter.kind == AdapterKind::control_vector;
        const int first = has_range ? use.first_layer : 0;
        const int last = has_range && use.last_layer > 0 ? use.last_layer : to_the_end;
        if (std::max(first, adapter.first_layer) > std::min(last, adapter.last_layer)) {
            throw InvalidArgument("control_vectors", "the range of layers misses those that the vector has, " +
                                                         std::to_string(adapter.first_layer) + " to " +
                                                         std::to_string(adapter.last_layer));
        }
        members.push_back({found->second, use.scale, first, last});
    }
    return AdapterSet(std::move(members));
}

void AdapterShelf::load(int id, const AdapterFile& file) {
    if (loaded_.count(id) != 0) {
        throw InvalidArgument("id", "belongs to an adapter that is loaded");
    }
    std::shared_ptr<const Adapter> adapter = runner_.load_adapter(file);
    const std::scoped_lock lock(mutex_);
    loaded_[id] = std::move(adapter);
}

void AdapterShelf::unload(int id) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = loaded_.find(id); found != loaded_.end()) {
        unloaded_.push_back(std::move(found->second));
        loaded_.erase(found);
    }
}

void AdapterShelf::free_unused() {
    for (auto adapter = unloaded_.begin(); adapter != unloaded_.end();) {
        const std::vector<AppliedAdapter>& in_use = runner_.adapters().members();
        const auto applied = std::count_if(in_use.begin(), in_use.end(),
                                           [&](const AppliedAdapter& each) { return each.adapter == *adapter; });
        if (adapter->use_count() > 1 + applied) {
            ++adapter;
            continue;
        }
        if (applied > 0) {
            runner_.use_adapters({});
        }
        adapter = unloaded_.erase(adapter);
    }
}

} // namespace kcpp
