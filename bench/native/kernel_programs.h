// What the programs of bench/kernels share.
#pragma once

#include "adapter/kernels/kernels.h"

#include <common.h>
#include <llama-cpp.h>

#include <algorithm>
#include <chrono>
#include <iostream>

namespace kcpp::bench {

using Arguments = std::vector<std::string>;
using kernels::InstructionSet;

constexpr int batch_size = 512;

inline void require(bool holds, const std::string& otherwise) {
    if (!holds) {
        throw std::runtime_error(otherwise);
    }
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

// `choice` is "stock", "avx2" or "best".
inline InstructionSet start_backend(const std::string& folder, const std::string& choice) {
    ggml_backend_load_all_from_path(folder.c_str());
    require(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) != nullptr, "no CPU backend is in " + folder);
    if (choice == "stock") {
        return InstructionSet::stock;
    }
    kernels::install();
    const auto set = kernels::best_instruction_set(choice == "avx2" ? InstructionSet::avx2 : InstructionSet::avx512);
    require(set != InstructionSet::stock, "this CPU or this build has no kernels of ours");
    return set;
}

struct OpenedModel {
    OpenedModel(const std::string& path, InstructionSet set, int threads) {
        llama_model_params loading = llama_model_default_params();
        loading.n_gpu_layers = 0;
        loading.load_mode = set == InstructionSet::stock ? LLAMA_LOAD_MODE_AUTO : LLAMA_LOAD_MODE_NONE;
        model.reset(llama_model_load_from_file(path.c_str(), loading));
        require(model != nullptr, path + " did not load");
        llama_context_params parameters = llama_context_default_params();
        parameters.n_ctx = 4096;
        parameters.n_batch = parameters.n_ubatch = batch_size;
        parameters.n_seq_max = 16;
        parameters.kv_unified = true;
        parameters.n_threads = parameters.n_threads_batch = threads;
        context.reset(llama_init_from_model(model.get(), parameters));
        require(context != nullptr, "the context could not be made");
    }

    llama_model_ptr model;
    llama_context_ptr context;
};

inline int run_program(int count, char** arguments, void (*run)(const Arguments&)) {
    llama_log_set(
        [](ggml_log_level level, const char* text, void*) { std::cerr << (level == GGML_LOG_LEVEL_ERROR ? text : ""); },
        nullptr);
    try {
        run({arguments + 1, arguments + count});
        return 0;
    } catch (const std::exception& error) {
        std::cerr << arguments[0] << ": " << error.what() << '\n';
        return 1;
    }
}

} // namespace kcpp::bench
