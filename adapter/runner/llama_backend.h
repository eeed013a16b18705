// llama.cpp's process-wide state: its backend modules and its log.
#pragma once

#include "adapter/runner/backend_modules.h"
#include "adapter/runner/load_options.h"

#include <string>
#include <vector>

namespace kcpp {

enum class LogLevel : uint8_t { none, error, warning, info, debug };

void init_llama_backend(const std::string& module_folder, LogLevel level, CpuLimit limit = CpuLimit::none);
void require_llama_backend();
// See kcpp_log_to.
using LogCallback = void (*)(int32_t level, const char* line, size_t length);
void forward_log(LogCallback callback, LogLevel level);

// Sets the priority and the NUMA strategy, for the threads that this one starts. Returns notes on what had no effect.
std::vector<std::string> tune_process(const ComputeOptions& options);
bool has_numa_nodes();

// llama.cpp gives the cause of a failure only in its log. While one of these lives, it keeps the first error that
// is logged on its thread, which is the most specific one.
class LoggedError {
  public:
    LoggedError();
    ~LoggedError();
    LoggedError(const LoggedError&) = delete;
    LoggedError& operator=(const LoggedError&) = delete;

    std::string cause() const;

  private:
    std::string line_;
    std::string* outer_;
};

// While one lives, it keeps all but the debugging lines that are logged on its thread.
class Overheard {
  public:
    Overheard();
    ~Overheard();
    Overheard(const Overheard&) = delete;
    Overheard& operator=(const Overheard&) = delete;

    bool has(const std::string& text) const { return lines_.find(text) != std::string::npos; }
    std::string word_after(const std::string& text) const;

  private:
    std::string lines_;
    std::string* outer_;
};

} // namespace kcpp
