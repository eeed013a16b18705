#include "adapter/embedding/pair_inputs.h"

#include <algorithm>

namespace kcpp {
namespace {

constexpr const char* table_name = "token_embd.weight";
constexpr const char* types_name = "token_types.weight";

} // namespace

// RoBERTa's kin have other vocabularies, and one type.
bool PairInputs::are_needed_by(const llama_model& model, const GgufHeader& header) {
    const ggml_tensor* types = header.tensor(types_name);
    return llama_vocab_type(llama_model_get_vocab(&model)) == LLAMA_VOCAB_TYPE_WPM && types != nullptr &&
           types->ne[1] >= 2 && header.tensor(table_name) != nullptr;
}

PairInputs::PairInputs(const GgufHeader& header)
    : table_(*header.tensor(table_name)), table_bytes_(header.read(table_)) {
    const ggml_tensor& types = *header.tensor(types_name);
    const std::vector<uint8_t> bytes = header.read(types);
    difference_ = row_of(types, bytes, 1);
    std::transform(difference_.begin(), difference_.end(), row_of(types, bytes, 0).begin(), difference_.begin(),
                   std::minus<>());
}

std::vector<float> PairInputs::row(const Passage& passage, int position) const {
    std::vector<float> values = row_of(table_, table_bytes_, passage.tokens[position]);
    if (position >= passage.second_from) {
        std::transform(values.begin(), values.end(), difference_.begin(), values.begin(), std::plus<>());
    }
    return values;
}

} // namespace kcpp
