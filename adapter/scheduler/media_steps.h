// How the cells of images and sounds get into a step.
#pragma once

#include "adapter/scheduler/batching.h"

namespace kcpp {

// Up to `limit`, or to a segment that is not encoded yet or that needs a step of its own.
int readable_with_text(const LaneText& text, int begin, int limit);
// For the entries from `first_index` on, which are all of that text.
void attach_segments(const LaneText& text, Batch& batch, int first_index);
// Empty unless this step belongs to one segment. Notes each lane's part, as compose_batch does.
Batch compose_segment_alone(std::vector<Running>& running, const SequencePool& pool, const MemoryShape& shape);

} // namespace kcpp
