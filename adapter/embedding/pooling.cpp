#include "adapter/embedding/pooling.h"

#include <algorithm>
#include <cmath>

namespace kcpp {
namespace {

constexpr double int16_range = 32760;

// Relative to the largest value, so that no power overflows, as it does in llama.cpp's for a high norm.
double length_of(const float* values, int size, int norm) {
    double largest = 0;
    for (int index = 0; index < size; ++index) {
        largest = std::max<double>(largest, std::abs(values[index]));
    }
    if (norm == 0 || largest == 0) {
        return largest / int16_range;
    }
    double sum = 0;
    for (int index = 0; index < size; ++index) {
        const double share = std::abs(values[index]) / largest;
        sum += norm == 2 ? share * share : std::pow(share, norm);
    }
    return largest * std::pow(sum, 1.0 / norm);
}

void write_vector(const float* values, const VectorShape& shape, float* output) {
    const double length = shape.norm < 0 ? 1 : length_of(values, shape.dimensions, shape.norm);
    std::transform(values, values + shape.dimensions, output,
                   [length](float value) { return length == 0 ? 0 : static_cast<float>(value / length); });
}

} // namespace

void pool(const std::vector<const float*>& rows, const VectorShape& shape, float* output) {
    if (shape.pooling == Pooling::none) {
        for (const float* row : rows) {
            write_vector(row, shape, output);
            output += shape.dimensions;
        }
    } else if (shape.pooling == Pooling::mean) {
        std::vector<float> mean(shape.dimensions);
        const float share = 1 / static_cast<float>(rows.size());
        for (const float* row : rows) {
            for (int index = 0; index < shape.dimensions; ++index) {
                mean[index] += share * row[index];
            }
        }
        write_vector(mean.data(), shape, output);
    } else {
        write_vector(shape.pooling == Pooling::cls ? rows.front() : rows.back(), shape, output);
    }
}

} // namespace kcpp
