#pragma once

// The id of one sample under each key that takes more than reading a column.

#include "query/keys/label_id.h"

namespace memprof::query {

using profile::View;

/// Whether the sample's data was found: by address, or by offset in thread storage.
inline bool is_located(const Batch& batch, size_t i) {
  return (batch[Column::kFlags][i] & kHasAddress) != 0 || batch[Column::kSite][i] != 0;
}

LabelId data_mapping_id(View& view, size_t i);
/// The same for the whole batch.
void data_mapping_ids(View& view, std::span<LabelId> out);
LabelId data_symbol_id(View& view, size_t i);
/// The one rule for what an object is. The first that applies: the stack frame of the sampled
/// function, an annotated block, a global, an allocation site, the stack, the mapping.
LabelId object_id(View& view, size_t i);
LabelId allocation_site_id(View& view, size_t i);
LabelId type_id(View& view, size_t i);
LabelId field_id(View& view, size_t i);
/// The address with only the bits of `mask`.
LabelId address_id(View& view, size_t i, uint64_t mask);
LabelId physical_address_id(View& view, size_t i);
LabelId precision_id(View& view, size_t i);

LabelId latency_id(View& view, size_t i);
LabelId latency_bucket_id(View& view, size_t i);
LabelId level_id(View& view, size_t i);
LabelId locality_id(View& view, size_t i);
LabelId locked_id(View& view, size_t i);

LabelId code_mapping_id(View& view, size_t i);
LabelId function_id(View& view, size_t i);
LabelId source_line_id(View& view, size_t i);
LabelId caller_id(View& view, size_t i);
LabelId skid_function_id(View& view, size_t i);
LabelId skid_id(View& view, size_t i);
/// The function at any address of the sample's process, or else its module.
LabelId function_id_at(View& view, size_t i, uint64_t address);

LabelId thread_name_id(View& view, size_t i);
LabelId node_id(View& view, size_t i);

}  // namespace memprof::query
