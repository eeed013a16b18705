// model_speed BACKEND_FOLDER stock|avx2|best THREADS MODEL STATE_PREFIX
//
// Each line of input is "TOKENS SEQUENCES DEPTH STEPS": steps that each add that many tokens to that many sequences,
// which already hold DEPTH. The answer is a line with the seconds of the median step. With 0 tokens, a step shifts
// the sequence and reads one token. A filled cache is saved under STATE_PREFIX, so only the first process computes it.
#include "bench/native/kernel_programs.h"

#include <filesystem>
#include <random>

namespace {

using namespace kcpp::bench;

class Timer {
  public:
    Timer(llama_context* context, std::string state_prefix)
        : context_(context), memory_(llama_get_memory(context)), batch_(context),
          state_prefix_(std::move(state_prefix)) {}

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
        return median(seconds);
    }

  private:
    void fill(int sequences, int depth) {
        llama_memory_clear(memory_, false);
        const std::string path = state_prefix_ + std::to_string(sequences) + "x" + std::to_string(depth);
        llama_token token = 0;
        if (std::filesystem::exists(path)) {
            size_t count = 0;
            require(llama_state_load_file(context_, path.c_str(), &token, 1, &count), "the state did not load");
        } else if (depth > 0) {
            for (int held = 0; held < depth; held += batch_size / sequences) {
                read(std::min(batch_size / sequences, depth - held), sequences);
            }
            require(llama_state_save_file(context_, path.c_str(), &token, 1), "the state was not saved");
        }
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
        require(llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_.get()) == 0, "the batch was refused");
        llama_synchronize(context_);
    }

    llama_context* context_;
    llama_memory_t memory_;
    common_batch batch_;
    std::string state_prefix_;
    std::minstd_rand random_{1}; // NOLINT(bugprone-random-generator-seed)
};

void run(const Arguments& arguments) {
    const auto set = start_backend(arguments.at(0), arguments.at(1));
    const kcpp::kernels::Scope scope(set);
    const OpenedModel opened(arguments.at(3), set, std::stoi(arguments.at(2)));
    Timer timer(opened.context.get(), arguments.at(4));
    for (int tokens = 0, sequences = 0, depth = 0, steps = 0; std::cin >> tokens >> sequences >> depth >> steps;) {
        std::cout << timer.median_step(tokens, sequences, depth, steps) << '\n' << std::flush;
    }
}

} // namespace

int main(int count, char** arguments) {
    return run_program(count, arguments, run);
}
