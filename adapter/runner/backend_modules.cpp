#include "adapter/runner/backend_modules.h"

#include <ggml-backend.h>

#include <filesystem>
#include <system_error>

namespace kcpp {
namespace {

// False too for a CPU module whose instructions this CPU lacks.
bool load(const std::string& folder, const std::string& name) {
#ifdef _WIN32
    const std::string file_name = "ggml-" + name + ".dll";
#else
    const std::string file_name = "libggml-" + name + ".so";
#endif
    const std::filesystem::path file = std::filesystem::u8path(folder) / file_name;
    std::error_code missing;
    return std::filesystem::exists(file, missing) && ggml_backend_load(file.string().c_str()) != nullptr;
}

} // namespace

void load_backend_modules(const std::string& folder, CpuLimit limit) {
    if (limit == CpuLimit::none) {
        ggml_backend_load_all_from_path(folder.c_str());
        return;
    }
    if (limit != CpuLimit::failsafe) {
        for (const char* gpu : {"cuda", "hip", "metal", "vulkan"}) {
            load(folder, gpu);
        }
    }
    load(folder, "rpc");
    if (limit == CpuLimit::no_avx2 && load(folder, "cpu-sandybridge")) {
        return;
    }
    // Each architecture's baseline, and then the only module of a build for one machine.
    for (const char* cpu : {"cpu-x64", "cpu-armv8.0_1", "cpu-apple_m1", "cpu"}) {
        if (load(folder, cpu)) {
            return;
        }
    }
}

} // namespace kcpp
