// From the model's row for each token to the vector that the caller gets.
#pragma once

#include <cstdint>
#include <vector>

namespace kcpp {

// As kcpp_pooling in expose.h.
enum class Pooling : uint8_t { automatic, none, mean, cls, last, rank };

struct VectorShape {
    Pooling pooling = Pooling::automatic;
    int dimensions = 0;
    int norm = 2;

    int rows_for(int tokens) const { return pooling == Pooling::none ? tokens : 1; }
};

// Writes `rows_for` vectors.
void pool(const std::vector<const float*>& rows, const VectorShape& shape, float* output);

} // namespace kcpp
