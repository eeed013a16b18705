#include "adapter/runner/load_errors.h"

#include <common.h>

#include <array>

namespace kcpp {
namespace {

struct Advice {
    const char* sign;
    const char* next_step;
};

constexpr const char* newer = "It may be newer than this version of kcpp: update, or choose another model";
constexpr const char* download = "Download it again";
constexpr const char* less_memory = "Free some memory, or choose a smaller model or context";
constexpr const char* other_cache = "Choose another cache type";
constexpr const char* other_file = "It is damaged, or was made for another program or version: get another GGUF of "
                                   "this model, and leave out any --overridekv";

constexpr std::array advice{
    Advice{"unknown model architecture", newer},
    Advice{"unsupported model architecture", newer},
    Advice{"unknown pre-tokenizer", newer},
    Advice{"unknown tokenizer", newer},
    Advice{"invalid ggml type", newer},
    Advice{"file bounds", download},
    Advice{"invalid data", download},
    Advice{"failed to read", download},
    Advice{"failed to open", "Check the path and its permissions"},
    Advice{"split file", "Put all parts of the same download in one folder"},
    Advice{"allocate", less_memory},
    Advice{"cache type", other_cache},
    Advice{"FP8 cache", other_cache},
    Advice{"MoE cache", "Change --moecache, or leave it out"},
    Advice{"SPLIT_MODE_TENSOR", "Choose --splitmode layer"},
};

} // namespace

std::string explain_load_failure(std::string reason) {
    for (const std::string wrapping : {"error loading model: ", "error loading model hyperparameters: ",
                                       "error loading model vocabulary: ", "failed to initialize the context: "}) {
        reason.erase(0, string_starts_with(reason, wrapping) ? wrapping.size() : 0);
    }
    for (const auto& [sign, next_step] : advice) {
        if (reason.find(sign) != std::string::npos) {
            return reason + ". " + next_step + ".";
        }
    }
    return reason + ". " + other_file + ".";
}

} // namespace kcpp
