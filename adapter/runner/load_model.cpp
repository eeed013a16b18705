// A file of its own, so that the tests can link another in its place.
#include "adapter/runner/llama_loader.h"

namespace kcpp {

Model load_model(const LoadOptions& options) {
    return load_llama_model(options);
}

} // namespace kcpp
