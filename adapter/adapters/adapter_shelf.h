// The adapters that a model has loaded, by the ids that its caller gave them.
#pragma once

#include "adapter/runner/runner.h"

#include <map>
#include <mutex>

namespace kcpp {

// As kcpp_adapter_use in expose.h.
struct AdapterUse {
    int id = 0;
    float scale = 1;
    int first_layer = 0;
    int last_layer = 0;
};

// Reads the whole file, so it is for the caller's thread. Throws LoadFailed.
AdapterFile examine_adapter(const std::string& path, AdapterKind kind, const std::string& model_path);

class AdapterShelf {
  public:
    explicit AdapterShelf(Runner& runner) : runner_(runner) {}

    // For any thread. Throws InvalidArgument.
    AdapterSet set_of(const std::vector<AdapterUse>& uses) const;

    // The rest are for the runner's thread. Loading throws LoadFailed, or InvalidArgument for an id that is taken.
    void load(int id, const AdapterFile& file);
    // Requests that have it already keep it to their end.
    void unload(int id);
    void free_unused();

  private:
    Runner& runner_;
    mutable std::mutex mutex_; // guards the next
    std::map<int, std::shared_ptr<const Adapter>> loaded_;
    // Held until nothing else does, since a request may be dropped on any thread.
    std::vector<std::shared_ptr<const Adapter>> unloaded_;
};

} // namespace kcpp
