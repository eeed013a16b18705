#pragma once

#include "adapter/embedding/passages.h"
#include "adapter/runner/gguf_header.h"

namespace kcpp {

// BERT learns to tell a pair's two texts apart by a vector that is added to each token, and llama.cpp always adds the
// first text's. So a pair is given as rows in place of ids, and those of its second text carry the difference.
class PairInputs {
  public:
    static bool are_needed_by(const llama_model& model, const GgufHeader& header);

    explicit PairInputs(const GgufHeader& header);
    std::vector<float> row(const Passage& passage, int position) const;

  private:
    ggml_tensor table_;
    std::vector<uint8_t> table_bytes_;
    std::vector<float> difference_;
};

} // namespace kcpp
