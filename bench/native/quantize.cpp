// quantize INPUT OUTPUT: makes the Q4_K_M model of bench/kernels, a type that otherarch does not write.
#include "bench/native/kernel_programs.h"

int main(int count, char** arguments) {
    return kcpp::bench::run_program(count, arguments, [](const kcpp::bench::Arguments& paths) {
        llama_model_quantize_params parameters = llama_model_quantize_default_params();
        parameters.ftype = LLAMA_FTYPE_MOSTLY_Q4_K_M;
        kcpp::bench::require(llama_model_quantize(paths.at(0).c_str(), paths.at(1).c_str(), &parameters) == 0,
                             "it failed");
    });
}
