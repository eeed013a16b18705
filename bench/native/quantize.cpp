// quantize INPUT OUTPUT: makes the Q4_K_M model of `python -m bench.kernels`, a type that otherarch does not write.
#include <llama.h>

#include <iostream>

int main(int count, char** arguments) {
    if (count != 3) {
        std::cerr << "usage: quantize INPUT OUTPUT\n";
        return 2;
    }
    llama_log_set(
        [](ggml_log_level level, const char* text, void*) { std::cerr << (level == GGML_LOG_LEVEL_ERROR ? text : ""); },
        nullptr);
    llama_model_quantize_params parameters = llama_model_quantize_default_params();
    parameters.ftype = LLAMA_FTYPE_MOSTLY_Q4_K_M;
    return llama_model_quantize(arguments[1], arguments[2], &parameters) == 0 ? 0 : 1;
}
