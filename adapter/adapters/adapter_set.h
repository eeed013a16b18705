// LoRAs and control vectors, as a request asks for them and a runner applies them.
#pragma once

#include "adapter/basics.h"

#include <memory>

namespace kcpp {

enum class AdapterKind : uint8_t { lora, control_vector };

struct AdapterFile {
    std::string path;
    AdapterKind kind = AdapterKind::lora;
    uint64_t content = 0; // a hash of all its bytes
    std::string model_path;
};

// Each runner has its own kinds. One is made and freed on the runner's thread only.
struct Adapter {
    explicit Adapter(const AdapterFile& file) : kind(file.kind), content(file.content) {}
    virtual ~Adapter() = default;
    Adapter(const Adapter&) = delete;
    Adapter& operator=(const Adapter&) = delete;

    AdapterKind kind;
    uint64_t content;
    // A control vector has directions for no layer outside these.
    int first_layer = 0;
    int last_layer = 0;
};

struct AppliedAdapter {
    std::shared_ptr<const Adapter> adapter;
    float scale = 1;
    int first_layer = 0;
    int last_layer = 0;
};

// Two sets that compute alike are equal, whatever their files are called and in whatever order they were listed.
class AdapterSet {
  public:
    AdapterSet() = default;
    explicit AdapterSet(std::vector<AppliedAdapter> members);

    const std::vector<AppliedAdapter>& members() const { return members_; }
    // 0 for the empty set. Stored files depend on it.
    uint64_t key() const { return key_; }

  private:
    std::vector<AppliedAdapter> members_;
    uint64_t key_ = 0;
};

} // namespace kcpp
