// Shows what llama.cpp itself makes of a GGUF file, so that tests can judge the file without our engine.
//
//   model_probe tokenize MODEL            reads texts, each ended by a NUL byte; prints a line of ids for each
//   model_probe logits MODEL OUTPUT       reads token ids; writes a row of float32 logits for each to OUTPUT
//   model_probe describe MODEL            prints what kind of memory the model has, as JSON

#include <llama.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Model = std::unique_ptr<llama_model, decltype(&llama_model_free)>;
using Context = std::unique_ptr<llama_context, decltype(&llama_free)>;
using Batch = std::unique_ptr<llama_batch_ext, decltype(&llama_batch_ext_free)>;

void require(bool condition, const char* failure) {
    if (!condition) {
        throw std::runtime_error(failure);
    }
}

void log_errors(ggml_log_level level, const char* text, void* /*user*/) {
    if (level == GGML_LOG_LEVEL_ERROR) {
        std::cerr << text;
    }
}

Model load(const std::string& path, bool vocabulary_only) {
    llama_model_params params = llama_model_default_params();
    params.vocab_only = vocabulary_only;
    params.n_gpu_layers = 0;
    Model model(llama_model_load_from_file(path.c_str(), params), llama_model_free);
    require(model != nullptr, "the model did not load");
    return model;
}

void print_tokens(const Model& model) {
    const llama_vocab* vocabulary = llama_model_get_vocab(model.get());
    for (std::string text; std::getline(std::cin, text, '\0');) {
        const auto tokenize = [&](std::vector<llama_token>& tokens) {
            return llama_tokenize(vocabulary, text.data(), static_cast<int32_t>(text.size()), tokens.data(),
                                  static_cast<int32_t>(tokens.size()), /*add_special=*/true, /*parse_special=*/true);
        };
        std::vector<llama_token> tokens;
        tokens.resize(static_cast<size_t>(-tokenize(tokens)));
        require(tokenize(tokens) >= 0, "tokenizing failed");
        std::copy(tokens.begin(), tokens.end(), std::ostream_iterator<llama_token>(std::cout, " "));
        std::cout << '\n';
    }
}

void write_logits(const Model& model, const std::string& path) {
    const std::vector<llama_token> tokens{std::istream_iterator<llama_token>(std::cin), {}};
    const auto count = static_cast<int32_t>(tokens.size());

    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = static_cast<uint32_t>(std::max(count, 64));
    // More threads only wait for each other on a busy machine.
    params.n_threads = params.n_threads_batch = 1;
    // Full precision throughout, so that a difference from the reference is the file's.
    params.type_k = params.type_v = GGML_TYPE_F32;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    const Context context(llama_init_from_model(model.get(), params), llama_free);
    require(context != nullptr, "the context was not created");

    const Batch batch(llama_batch_ext_init(context.get()), llama_batch_ext_free);
    llama_pos position = 0;
    for (const llama_token token : tokens) {
        const int32_t index = llama_batch_ext_add_token(batch.get(), 0, token);
        require(index >= 0, "a token id is out of range");
        llama_batch_ext_set_pos(batch.get(), index, &position);
        llama_batch_ext_set_output_logits(batch.get(), index, true);
        ++position;
    }
    require(llama_process(context.get(), LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0, "decoding failed");

    const auto row_bytes =
        static_cast<std::streamsize>(sizeof(float)) * llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
    std::ofstream output(path, std::ios::binary);
    for (int32_t index = 0; index < count; ++index) {
        output.write(reinterpret_cast<const char*>(llama_get_logits_ith(context.get(), index)), row_bytes);
    }
    require(output.flush().good(), "the logits were not written");
}

void describe(const Model& model) {
    std::cout << std::boolalpha << R"({"context": )" << llama_model_n_ctx_train(model.get()) << R"(, "window": )"
              << llama_model_n_swa(model.get()) << R"(, "recurrent": )" << llama_model_is_recurrent(model.get())
              << R"(, "hybrid": )" << llama_model_is_hybrid(model.get()) << "}\n";
}

void run(const std::vector<std::string>& arguments) {
    llama_log_set(log_errors, nullptr);
    ggml_backend_load_all_from_path(KCPP_BACKEND_FOLDER);
    llama_backend_init();
    if (arguments.size() == 2 && arguments[0] == "tokenize") {
        print_tokens(load(arguments[1], true));
    } else if (arguments.size() == 3 && arguments[0] == "logits") {
        write_logits(load(arguments[1], false), arguments[2]);
    } else if (arguments.size() == 2 && arguments[0] == "describe") {
        describe(load(arguments[1], false));
    } else {
        throw std::runtime_error("usage: tokenize MODEL | logits MODEL OUTPUT | describe MODEL");
    }
}

} // namespace

int main(int argc, char** argv) {
    try {
        run({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "model_probe: " << error.what() << '\n';
        return 1;
    }
}
