#include "adapter/kernels/packing.h"

#include "adapter/kernels/huge_pages.h"
#include "adapter/kernels/module.h"
#include "adapter/kernels/routines.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace kcpp::kernels {
namespace {

// The bytes of a block from `begin` to `end` are words, and the rest are halves.
Range words_of(ggml_type type) {
    const auto size = static_cast<int64_t>(ggml_type_size(type));
    switch (type) {
    case GGML_TYPE_Q4_0:
    case GGML_TYPE_Q8_0:
        return {2, size};
    case GGML_TYPE_Q4_K:
    case GGML_TYPE_Q5_K:
        return {4, size};
    case GGML_TYPE_Q6_K:
        return {0, size - 2};
    default:
        return {0, 0};
    }
}

const ggml_tensor& owner_of(const ggml_tensor& tensor) {
    return *(tensor.view_src != nullptr ? tensor.view_src : &tensor);
}

// Calls `copy` with the packed address of each field, its offset from the first of `rows`, and its width.
// The rows are of one panel.
template <typename Copy> void each_field(const ggml_tensor& owner, Range rows, Copy copy) {
    const auto row_bytes = static_cast<int64_t>(owner.nb[1]);
    const auto block_bytes = static_cast<int64_t>(owner.nb[0]);
    const Range words = words_of(owner.type);
    const int64_t first = rows.begin % panel_rows;
    uint8_t* panel = static_cast<uint8_t*>(owner.data) + (rows.begin - first) * row_bytes;
    const auto copy_fields = [&](int64_t begin, int64_t end, auto width) {
        for (int64_t offset = begin; offset < end; offset += width) {
            for (int64_t row = 0; row < rows.end - rows.begin; ++row) {
                copy(panel + offset * panel_rows + (first + row) * width, row * row_bytes + offset, width);
            }
        }
    };
    for (int64_t block = 0; block < row_bytes; block += block_bytes) {
        copy_fields(block, block + words.begin, std::integral_constant<int64_t, 2>());
        copy_fields(block + words.begin, block + words.end, std::integral_constant<int64_t, 4>());
        copy_fields(block + words.end, block + block_bytes, std::integral_constant<int64_t, 2>());
    }
}

void pack_rows(const ggml_tensor& owner, Range rows, const uint8_t* plain) {
    each_field(owner, rows,
               [=](uint8_t* packed, int64_t offset, auto width) { std::memcpy(packed, plain + offset, width); });
}

void unpack_rows(const ggml_tensor& owner, Range rows, uint8_t* plain) {
    each_field(owner, rows,
               [=](uint8_t* packed, int64_t offset, auto width) { std::memcpy(plain + offset, packed, width); });
}

// Cuts a run of bytes into whole rows of one panel, and parts of a row. `done` counts the bytes before each piece.
template <typename Whole, typename Part>
void each_piece(const ggml_tensor& tensor, size_t offset, size_t size, Whole whole, Part part) {
    const auto row_bytes = static_cast<int64_t>(owner_of(tensor).nb[1]);
    const auto begin = static_cast<int64_t>(tensor.view_offs + offset);
    const auto end = begin + static_cast<int64_t>(size);
    for (int64_t at = begin; at < end;) {
        const int64_t row = at / row_bytes;
        const int64_t skipped = at % row_bytes;
        if (skipped == 0 && end - at >= row_bytes) {
            const int64_t last = std::min(end / row_bytes, round_up(row + 1, panel_rows));
            whole(Range{row, last}, at - begin);
            at = last * row_bytes;
        } else {
            const int64_t bytes = std::min(end - at, row_bytes - skipped);
            std::vector<uint8_t> plain(row_bytes);
            unpack_rows(owner_of(tensor), {row, row + 1}, plain.data());
            part(Range{row, row + 1}, at - begin, plain.data(), skipped, bytes);
            at += bytes;
        }
    }
}

} // namespace

bool can_pack(const ggml_tensor& tensor) {
    return words_of(tensor.type).end > 0 && (ggml_is_matrix(&tensor) || tensor.ne[1] % panel_rows == 0);
}

bool is_packed(const ggml_tensor* tensor) {
    if (tensor == nullptr || !ggml_is_quantized(tensor->type)) {
        return false;
    }
    const ggml_tensor& owner = owner_of(*tensor);
    return owner.buffer != nullptr && ggml_backend_buffer_get_type(owner.buffer) == cpu_module()->packed_buffer_type &&
           can_pack(owner);
}

bool has_whole_panels(const ggml_tensor& tensor) {
    const ggml_tensor& owner = owner_of(tensor);
    const size_t panel_bytes = owner.nb[1] * panel_rows;
    return tensor.ne[0] == owner.ne[0] && tensor.nb[0] == owner.nb[0] && tensor.nb[1] == owner.nb[1] &&
           tensor.view_offs % panel_bytes == 0 && (tensor.ne[2] == 1 || tensor.nb[2] % panel_bytes == 0) &&
           tensor.ne[3] == 1;
}

size_t packed_size(const ggml_tensor& tensor) {
    return can_pack(tensor) ? round_up(ggml_nrows(&tensor), panel_rows) * tensor.nb[1] : ggml_nbytes(&tensor);
}

void write_packed(ggml_tensor* tensor, const void* data, size_t offset, size_t size) {
    if (!is_packed(tensor)) {
        std::memcpy(static_cast<uint8_t*>(tensor->data) + offset, data, size);
        return;
    }
    const ggml_tensor& owner = owner_of(*tensor);
    const auto* bytes = static_cast<const uint8_t*>(data);
    prefer_huge_pages(ggml_backend_buffer_get_base(owner.buffer), ggml_backend_buffer_get_size(owner.buffer));
    const std::vector<uint8_t> zeros(owner.nb[1]);
    for (int64_t row = ggml_nrows(&owner); row % panel_rows != 0; ++row) {
        pack_rows(owner, {row, row + 1}, zeros.data());
    }
    each_piece(
        *tensor, offset, size, [&](Range rows, int64_t done) { pack_rows(owner, rows, bytes + done); },
        [&](Range row, int64_t done, uint8_t* plain, int64_t skipped, int64_t count) {
            std::memcpy(plain + skipped, bytes + done, count);
            pack_rows(owner, row, plain);
        });
}

void read_packed(const ggml_tensor* tensor, void* data, size_t offset, size_t size) {
    if (!is_packed(tensor)) {
        std::memcpy(data, static_cast<const uint8_t*>(tensor->data) + offset, size);
        return;
    }
    auto* bytes = static_cast<uint8_t*>(data);
    each_piece(
        *tensor, offset, size, [&](Range rows, int64_t done) { unpack_rows(owner_of(*tensor), rows, bytes + done); },
        [&](Range /*row*/, int64_t done, const uint8_t* plain, int64_t skipped, int64_t count) {
            std::memcpy(bytes + done, plain + skipped, count);
        });
}

} // namespace kcpp::kernels
