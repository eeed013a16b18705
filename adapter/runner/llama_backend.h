// llama.cpp's process-wide state: its backend modules and its threads.
#pragma once

#include "adapter/runner/backend_modules.h"
#include "adapter/runner/llama_log.h"
#include "adapter/runner/load_options.h"

#include <string>
#include <vector>

namespace kcpp {

void init_llama_backend(const std::string& module_folder, LogLevel level, CpuLimit limit = CpuLimit::none);
void require_llama_backend();

// Sets the priority and the NUMA strategy, for the threads that this one starts. Returns notes on what had no effect.
std::vector<std::string> tune_process(const ComputeOptions& options);
bool has_numa_nodes();

} // namespace kcpp
