// The layout of packed weights. Every 32 rows form a panel, in the bytes that those rows had. A panel holds the first
// block of all its rows, then the second, and so on; within that, each field of ggml's block, cut into words of four
// bytes or a half of two, is repeated for the 32 rows. No byte changes, so packing can be undone.
#pragma once

#include <ggml.h>

#include <cstdint>

namespace kcpp::kernels {

bool can_pack(const ggml_tensor& tensor);

// Whether this tensor, or the one that it views, lies in a buffer of packed weights and is packed there.
bool is_packed(const ggml_tensor* tensor);

// Whether a packed tensor is made of whole panels of its owner, so that a kernel can read it.
bool has_whole_panels(const ggml_tensor& tensor);

// The last panel is filled up with rows of zeros.
size_t packed_size(const ggml_tensor& tensor);

// These take offsets and bytes as ggml has them, for any tensor of the buffer.
void write_packed(ggml_tensor* tensor, const void* data, size_t offset, size_t size);
void read_packed(const ggml_tensor* tensor, void* data, size_t offset, size_t size);

} // namespace kcpp::kernels
