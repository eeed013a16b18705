// model_logits BACKEND_FOLDER stock|avx2|best THREADS MODEL PASSAGES OUTPUT < TEXT
//
// Cuts the text into passages of 512 tokens. Each is read as a prompt but for its end, which goes a token at a time.
// For every token, OUTPUT gets floats: the id of the next, then the logits.
#include "bench/native/kernel_programs.h"

#include <fstream>
#include <iterator>

namespace {

using namespace kcpp::bench;

constexpr int written_tokens = 32;

void run(const Arguments& arguments) {
    const auto set = start_backend(arguments.at(0), arguments.at(1));
    const kcpp::kernels::Scope scope(set);
    const OpenedModel opened(arguments.at(3), set, std::stoi(arguments.at(2)));
    llama_context* context = opened.context.get();
    const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(opened.model.get()));
    const auto tokens = common_tokenize(context, std::string(std::istreambuf_iterator<char>(std::cin), {}), false);
    std::ofstream output(arguments.at(5), std::ios::binary);
    common_batch batch(context);
    const auto read = [&](int first, int count) {
        batch.clear();
        for (int index = first; index < first + count; ++index) {
            batch.add(tokens.at(index), index % batch_size, 0, true);
        }
        require(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0, "the batch was refused");
        for (int row = 0; row < count; ++row) {
            const auto next = static_cast<float>(tokens.at(first + row + 1));
            output.write(reinterpret_cast<const char*>(&next), sizeof next);
            output.write(reinterpret_cast<const char*>(llama_get_logits_ith(context, row)),
                         std::streamsize{4} * vocabulary);
        }
    };
    for (int first = 0; first < std::stoi(arguments.at(4)) * batch_size; first += batch_size) {
        llama_memory_clear(llama_get_memory(context), false);
        read(first, batch_size - written_tokens);
        for (int index = batch_size - written_tokens; index < batch_size; ++index) {
            read(first + index, 1);
        }
    }
    require(output.flush().good(), "the logits could not be written");
}

} // namespace

int main(int count, char** arguments) {
    return run_program(count, arguments, run);
}
