// A file of its own, so that the tests can link another in its place.
#include "adapter/runner/real_model.h"

namespace kcpp {

Model load_model(const LoadOptions& options) {
    return load_real_model(options);
}

} // namespace kcpp
