// Times a model in llama.cpp, with our kernels or its own, for `python -m bench.kernels`.
//
//   model_speed BACKEND_FOLDER MODEL stock|avx2|avx512 THREADS [CACHE_TYPE]
//
// Each line of input is "TOKENS SEQUENCES DEPTH STEPS": steps that each add that many tokens to that many sequences,
// which already hold DEPTH. The answer is a line with the seconds of the median step. With 0 tokens, a step shifts
// the sequence and reads one token.
#include "adapter/kernels/kernels.h"

#include <common.h>
#include <llama-cpp.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <random>

namespace {

using kcpp::kernels::InstructionSet;

constexpr int batch_size = 512;

class Timer {
  public:
    explicit Timer(llama_context* context) : context_(context), memory_(llama_get_memory(context)), batch_(context) {}

    double median_step(int tokens, int sequences, int depth, int steps) {
        fill(sequences, depth);
        std::vector<double> seconds;
        for (int step = 0; step < steps; ++step) {
            const auto start = std::chrono::steady_clock::now();
            if (tokens == 0) {
                llama_memory_seq_add(memory_, 0, -1, -1, step % 2 == 0 ? 1 : -1);
            }
            read(std::max(tokens, 1), sequences);
            seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
            for (int sequence = 0; sequence < sequences; ++sequence) {
                llama_memory_seq_rm(memory_, sequence,
                                    llama_memory_seq_pos_max(memory_, sequence) + 1 - std::max(tokens, 1), -1);
            }
        }
        std::sort(seconds.begin(), seconds.end());
        return seconds[seconds.size() / 2];
    }

  private:
    void fill(int sequences, int depth) {
        if (sequences != sequences_ || llama_memory_seq_pos_max(memory_, 0) + 1 != depth) {
            llama_memory_clear(memory_, false);
            for (int held = 0; held < depth; held += batch_size / sequences) {
                read(std::min(batch_size / sequences, depth - held), sequences);
            }
        }
        sequences_ = sequences;
    }

    void read(int tokens, int sequences) {
        const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context_)));
        batch_.clear();
        for (int sequence = 0; sequence < sequences; ++sequence) {
            const int first = llama_memory_seq_pos_max(memory_, sequence) + 1;
            for (int index = 0; index < tokens; ++index) {
                const bool wants_logits = tokens <= 16 || index == tokens - 1;
                batch_.add(static_cast<llama_token>(random_() % vocabulary), first + index, sequence, wants_logits);
            }
        }
        if (llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_.get()) != 0) {
            throw std::runtime_error("the batch was refused");
        }
        llama_synchronize(context_);
    }

    llama_context* context_;
    llama_memory_t memory_;
    common_batch batch_;
    std::minstd_rand random_{1}; // NOLINT(bugprone-random-generator-seed)
    int sequences_ = 0;
};

void run(const std::vector<std::string>& arguments) {
    const std::map<std::string, InstructionSet> sets{
        {"stock", InstructionSet::stock}, {"avx2", InstructionSet::avx2}, {"avx512", InstructionSet::avx512}};
    const InstructionSet set = sets.at(arguments.at(2));
    llama_log_set(
        [](ggml_log_level level, const char* text, void*) { std::cerr << (level == GGML_LOG_LEVEL_ERROR ? text : ""); },
        nullptr);
    ggml_backend_load_all_from_path(arguments.at(0).c_str());
    kcpp::kernels::install();
    if (kcpp::kernels::best_instruction_set(set) != set) {
        throw std::runtime_error("this CPU or this build cannot run " + arguments.at(2));
    }
    const kcpp::kernels::Scope scope(set);

    llama_model_params loading = llama_model_default_params();
    loading.n_gpu_layers = 0;
    loading.load_mode = set == InstructionSet::stock ? LLAMA_LOAD_MODE_AUTO : LLAMA_LOAD_MODE_NONE;
    const llama_model_ptr model(llama_model_load_from_file(arguments.at(1).c_str(), loading));
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = 4096;
    parameters.n_batch = parameters.n_ubatch = batch_size;
    parameters.n_seq_max = 16;
    parameters.kv_unified = true;
    parameters.n_threads = parameters.n_threads_batch = std::stoi(arguments.at(3));
    parameters.type_k = parameters.type_v =
        arguments.size() > 4 && arguments[4] == "q8_0" ? GGML_TYPE_Q8_0 : GGML_TYPE_F16;
    const llama_context_ptr context(model ? llama_init_from_model(model.get(), parameters) : nullptr);
    if (!context) {
        throw std::runtime_error("the model did not load");
    }
    Timer timer(context.get());
    for (int tokens = 0, sequences = 0, depth = 0, steps = 0; std::cin >> tokens >> sequences >> depth >> steps;) {
        std::cout << timer.median_step(tokens, sequences, depth, steps) << '\n' << std::flush;
    }
}

} // namespace

int main(int count, char** arguments) {
    try {
        run({arguments + 1, arguments + count});
    } catch (const std::exception& error) {
        std::cerr << "model_speed: " << error.what() << '\n';
        return 1;
    }
}
