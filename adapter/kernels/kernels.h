// kcpp's own CPU kernels. They are off except on a thread that holds a `Scope`, so each model has its own choice.
#pragma once

#include <ggml-backend.h>

#include <cstdint>
#include <set>

namespace kcpp::kernels {

enum class InstructionSet : uint8_t { stock, avx2, avx512 };

// After the backends are loaded, and for the first time before any model is.
void install();

// The best that this CPU runs, up to `limit`. It is `stock` where llama.cpp was built without the hook.
InstructionSet best_instruction_set(InstructionSet limit = InstructionSet::avx512);

// Where packed weights go; null where llama.cpp was built without the hook.
ggml_backend_buffer_type_t packed_buffer_type();

// While one lives, the graphs that its thread asks for are computed with `set`, which this CPU must run, and the models
// that it loads get packed weights. A graph with packed weights is never left to llama.cpp, which cannot read them.
class Scope {
  public:
    explicit Scope(InstructionSet set);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

  private:
    InstructionSet outer_;
};

// While one lives, it notes the buffers that its thread writes packed weights to. llama.cpp locks only its own.
class PackedBuffers {
  public:
    PackedBuffers();
    ~PackedBuffers();
    PackedBuffers(const PackedBuffers&) = delete;
    PackedBuffers& operator=(const PackedBuffers&) = delete;

    // Until they are freed. False if the system refuses.
    bool lock_in_ram() const;

  private:
    std::set<ggml_backend_buffer_t> buffers_;
};

} // namespace kcpp::kernels
