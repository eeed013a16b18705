// Reads a prompt with media as llama.cpp's own helper does, in one sequence and with no cache, and prints the
// log-probability of each next token.
// Usage: media_probe MODEL PROJECTOR PROMPT FILE..., where the prompt has <__media__> for each file.
#include <common.h>
#include <llama-cpp.h>
#include <mtmd-helper.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

namespace {

void require(bool condition, const char* problem) {
    if (!condition) {
        throw std::runtime_error(problem);
    }
}

void run(const std::vector<std::string>& arguments) {
    require(arguments.size() > 3, "usage: MODEL PROJECTOR PROMPT FILE...");
    ggml_backend_load_all_from_path(KCPP_BACKEND_FOLDER);
    llama_backend_init();
    const llama_model_ptr model(llama_model_load_from_file(arguments[0].c_str(), llama_model_default_params()));
    require(model != nullptr, "the model did not load");
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = 2048;
    parameters.n_threads = parameters.n_threads_batch = 1;
    const llama_context_ptr context(llama_init_from_model(model.get(), parameters));
    mtmd_context_params projecting = mtmd_context_params_default();
    projecting.n_threads = 1;
    const mtmd::context_ptr projector(mtmd_init_from_file(arguments[1].c_str(), model.get(), projecting));
    require(context && projector, "the projector did not load");

    mtmd::bitmaps files;
    for (auto path = arguments.begin() + 3; path != arguments.end(); ++path) {
        files.entries.emplace_back(
            mtmd_helper_bitmap_init_from_file(projector.get(), path->c_str(), false, mtmd_helper_init_opt_default())
                .bitmap);
    }
    const mtmd::input_chunks_ptr chunks(mtmd_input_chunks_init());
    const mtmd_input_text text{arguments[2].data(), arguments[2].size(), true, true};
    llama_pos end = 0;
    require(mtmd_tokenize(projector.get(), chunks.get(), &text, files.c_ptr().data(), files.entries.size()) == 0 &&
                mtmd_helper_eval_chunks(projector.get(), context.get(), chunks.get(), 0, 0, 512, true, &end) == 0,
            "the prompt could not be read");

    const float* first = llama_get_logits_ith(context.get(), -1);
    const float* last = first + llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
    const double sum =
        std::accumulate(first, last, 0.0, [](double total, double each) { return total + std::exp(each); });
    std::for_each(first, last, [&](double logit) { std::cout << logit - std::log(sum) << '\n'; });
}

} // namespace

int main(int argc, char** argv) {
    try {
        run({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "media_probe: " << error.what() << '\n';
        return 1;
    }
}
