#include "formats/memprof/sample_chunk.h"

#include <algorithm>
#include <optional>

#include "formats/memprof/message.h"

namespace memprof::formats {

template <class Bytes>
struct SampleChunk {
  uint64_t count = 0;
  std::vector<CodedColumn<Bytes>> columns;
};

template <class B>
inline constexpr auto kSchema<CodedColumn<B>> =
    std::tuple(field(1, &CodedColumn<B>::name), field(2, &CodedColumn<B>::coding),
               field(3, &CodedColumn<B>::base), field(4, &CodedColumn<B>::planes),
               field(5, &CodedColumn<B>::low_bytes), field(6, &CodedColumn<B>::dictionary_size),
               field(7, &CodedColumn<B>::dictionary_planes));

template <class B>
inline constexpr auto kSchema<SampleChunk<B>> =
    std::tuple(field(1, &SampleChunk<B>::count), field(2, &SampleChunk<B>::columns));

namespace {

constexpr std::array<std::string_view, kColumnCount> kColumnNames = {
    "event", "time",   "pid",          "tid",        "cpu",          "flags",     "ip",
    "addr",  "period", "data_src",     "latency",    "ins_latency",  "phys_addr", "skid_ip",
    "width", "site",   "block_offset", "block_size", "block_serial", "depth"};
constexpr std::string_view kCallersName = "callers";

/// The column that tends to tell what this one holds. A guide has none of its own.
std::optional<Column> guide_of(Column column) {
  switch (column) {
    case Column::kTid:
      return Column::kCpu;
    case Column::kWidth:
    case Column::kBlockOffset:
      return Column::kIp;
    case Column::kBlockSize:
      return Column::kSite;
    default:
      return std::nullopt;
  }
}

const CodedColumn<std::string_view>* find_coded(const SampleChunk<std::string_view>& chunk,
                                                std::string_view name) {
  const auto found = std::ranges::find(chunk.columns, name, &CodedColumn<std::string_view>::name);
  return found != chunk.columns.end() ? &*found : nullptr;
}

/// `batch` has those of the earlier columns that were asked for.
void unpack_column(const SampleChunk<std::string_view>& chunk, Column column, const Batch& batch,
                   std::span<uint64_t> values) {
  const auto* coded = find_coded(chunk, kColumnNames.at(static_cast<size_t>(column)));
  if (coded == nullptr) {
    std::ranges::fill(values, default_value(column));
    return;
  }
  const std::optional<Column> guide = guide_of(column);
  if (coded->coding != Coding::kGuided || !guide) return decode_column(*coded, values);
  if (*guide < column && !batch[*guide].empty())
    return decode_column(*coded, values, batch[*guide]);
  std::vector<uint64_t> unasked(values.size());
  unpack_column(chunk, *guide, batch, unasked);
  decode_column(*coded, values, unasked);
}

}  // namespace

std::string SampleEncoder::encode(const Batch& batch) {
  SampleChunk<std::string> chunk = {.count = batch.size()};
  const auto add = [&](std::string_view name, CodedColumn<std::string> coded, uint64_t otherwise) {
    if (coded.coding == Coding::kPlain && coded.planes.empty() && coded.base == otherwise) return;
    coded.name = name;
    chunk.columns.push_back(std::move(coded));
  };
  for (size_t i = 0; i < kColumnCount; ++i) {
    const auto column = static_cast<Column>(i);
    if (batch[column].empty()) continue;
    const std::optional<Column> guide = guide_of(column);
    add(kColumnNames[i],
        columns_[i].encode(batch[column], guide ? batch[*guide] : std::span<const uint64_t>()),
        default_value(column));
  }
  add(kCallersName, callers_.encode(batch.callers()), 0);
  return encode_message(chunk);
}

void decode_samples(std::string_view payload, ColumnSet columns, Batch& batch) {
  MemoryBudget budget(1 << 20);
  const auto chunk = decode_message<SampleChunk<std::string_view>>(payload, budget);
  if (chunk.count > Batch::kMaxSamples) {
    fail("it claims {} samples, and the limit is {}", chunk.count, Batch::kMaxSamples);
  }
  batch.reset(chunk.count, columns);
  for (size_t i = 0; i < kColumnCount; ++i) {
    const auto column = static_cast<Column>(i);
    if (columns.has(column)) unpack_column(chunk, column, batch, batch[column]);
  }
  size_t callers = 0;
  for (const uint64_t depth : batch[Column::kDepth]) {
    if (depth > kMaxChunkCallers - callers) fail("it claims over {} callers", kMaxChunkCallers);
    callers += depth;
  }
  batch.callers().resize(callers);
  const auto* coded = callers != 0 ? find_coded(chunk, kCallersName) : nullptr;
  if (coded != nullptr) decode_column(*coded, batch.callers());
}

}  // namespace memprof::formats
