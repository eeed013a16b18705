#include "adapter/runner/quantize.h"

#include "adapter/basics.h"
#include "adapter/runner/llama_backend.h"

#include <llama.h>

#include <filesystem>

namespace kcpp {
namespace {

// llama.cpp's own limit is gigabytes, which one large embedding would fill.
constexpr size_t bytes_at_once = size_t{32} << 20U;

} // namespace

void quantize_file(const std::string& source, const std::string& destination, int file_type, int threads) {
    require_llama_backend();
    if (file_type < 0 || file_type >= LLAMA_FTYPE_GUESSED) {
        throw InvalidArgument("file_type", "is not one of GGUF's file types");
    }
    const auto written = std::filesystem::u8path(destination);
    if (std::filesystem::exists(written)) {
        throw InvalidArgument("destination", "exists already");
    }
    llama_model_quantize_params parameters = llama_model_quantize_default_params();
    parameters.ftype = static_cast<llama_ftype>(file_type);
    parameters.nthread = threads;
    parameters.allow_requantize = true;
    parameters.max_buf_size = bytes_at_once;
    const LoggedError logged;
    if (llama_model_quantize(source.c_str(), destination.c_str(), &parameters) != 0) {
        std::error_code ignored;
        std::filesystem::remove(written, ignored);
        throw LoadFailed(logged.cause());
    }
}

} // namespace kcpp
