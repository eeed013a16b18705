#include "adapter/runner/llama_backend.h"

#include "adapter/basics.h"
#include "adapter/kernels/kernels.h"

#include <common.h>
#include <ggml-backend.h>
#include <llama.h>
#include <log.h>
#include <mtmd-helper.h>

#include <atomic>
#include <cstdio>
#include <mutex>

namespace kcpp {
namespace {

// llama.cpp has one log and one list of backends for the whole process, so these cannot belong to a model.
std::atomic<bool> verbose_log{false};
std::atomic<bool> backends_loaded{false};
thread_local std::string* first_error = nullptr;

void on_log(ggml_log_level level, const char* text, void* /*user_data*/) {
    if (level == GGML_LOG_LEVEL_ERROR && first_error != nullptr && first_error->empty()) {
        *first_error = text;
    }
    if (verbose_log && level != GGML_LOG_LEVEL_DEBUG) {
        (void)std::fputs(text, stderr);
    }
}

} // namespace

void init_llama_backend(const std::string& module_folder, bool verbose) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    verbose_log = verbose;
    common_log_set_verbosity_thold(verbose ? LOG_LEVEL_INFO : -1);
    // Every time, since another build of the adapter in this process may have taken the log and the hook.
    llama_log_set(on_log, nullptr);
    mtmd_helper_log_set(on_log, nullptr);
    if (backends_loaded) {
        kernels::install();
        return;
    }
    // Before llama_backend_init, which would otherwise load modules from the current directory.
    ggml_backend_load_all_from_path(module_folder.c_str());
    if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) == nullptr) {
        throw LoadFailed("no backend in " + module_folder + " runs on this CPU; build kcpp on this machine");
    }
    kernels::install();
    llama_backend_init();
    backends_loaded = true;
}

void require_llama_backend() {
    if (!backends_loaded) {
        throw InvalidArgument("", "kcpp_init must succeed before a model is opened");
    }
}

LoggedError::LoggedError() : outer_(first_error) {
    first_error = &line_;
}

LoggedError::~LoggedError() {
    first_error = outer_;
}

std::string LoggedError::cause() const {
    // A line starts with the name of the function that logged it, which means nothing to a user.
    const size_t separator = line_.find(": ");
    const bool names_function = separator != std::string::npos && line_.find(' ') > separator;
    const std::string cause = string_strip(names_function ? line_.substr(separator + 2) : line_);
    return cause.empty() ? "llama.cpp gave no reason" : cause.substr(0, cause.find('\n'));
}

} // namespace kcpp
