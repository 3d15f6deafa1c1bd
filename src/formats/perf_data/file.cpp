#include "formats/perf_data/file.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/text.h"
#include "formats/perf_data/scan.h"
#include "system/settings.h"

namespace memprof::formats {
namespace {

/// Samples whose records stay in the first-level cache while each column is taken from them.
class SampleBlock {
 public:
  /// In memprof's own files, samples have more in their spare word.
  explicit SampleBlock(bool own) : own_(own) {}

  bool full() const { return size_ == kSamples; }

  /// Returns whether the record is sound.
  bool add(std::string_view record, const perf::SampleFormat& format) {
    const perf::SampleOffsets* offsets = format.locate(record, scratch_[size_]);
    if (offsets != nullptr) views_[size_++] = {record.data(), format, *offsets};
    return offsets != nullptr;
  }

  /// Moves the samples to the batch from `row` on, and returns how many they were.
  [[gnu::flatten]] size_t flush(Batch& batch, size_t row) {
    using perf::SampleView;
    fill<&SampleView::event>(batch[Column::kEvent], row);
    fill<&SampleView::time_ns>(batch[Column::kTime], row);
    fill<&SampleView::pid>(batch[Column::kPid], row);
    fill<&SampleView::tid>(batch[Column::kTid], row);
    fill<&SampleView::cpu>(batch[Column::kCpu], row);
    fill<&SampleView::ip>(batch[Column::kIp], row);
    fill<&SampleView::addr>(batch[Column::kAddr], row);
    fill<&SampleView::period>(batch[Column::kPeriod], row);
    fill<&SampleView::data_src>(batch[Column::kDataSrc], row);
    fill<&SampleView::latency>(batch[Column::kLatency], row);
    fill<&SampleView::ins_latency>(batch[Column::kInsLatency], row);
    fill<&SampleView::phys_addr>(batch[Column::kPhysAddr], row);
    fill<&SampleView::skid_ip>(batch[Column::kSkidIp], row);
    if (own_) {
      fill<own_flags>(batch[Column::kFlags], row);
      fill<own_width>(batch[Column::kWidth], row);
    } else {
      fill<&SampleView::flags>(batch[Column::kFlags], row);
      fill<no_width>(batch[Column::kWidth], row);
    }
    if (const std::span<uint64_t> depths = batch[Column::kDepth]; !depths.empty()) {
      for (size_t i = 0; i < size_; ++i) {
        depths[row + i] = views_[i].has_chain() ? views_[i].append_callers(batch.callers()) : 0;
      }
    }
    return std::exchange(size_, 0);
  }

 private:
  static constexpr size_t kSamples = 128;

  static uint64_t own_flags(const perf::SampleView& sample) {
    return sample.spare() & ((1 << kSpareWidthShift) - 1);
  }
  static uint64_t own_width(const perf::SampleView& sample) {
    return sample.spare() >> kSpareWidthShift;
  }
  static uint64_t no_width(const perf::SampleView&) { return 0; }

  template <auto Field>
  void fill(std::span<uint64_t> column, size_t row) const {
    if (column.empty()) return;
    for (size_t i = 0, size = size_; i < size; ++i) column[row + i] = std::invoke(Field, views_[i]);
  }

  std::array<perf::SampleView, kSamples> views_;
  std::array<perf::SampleOffsets, kSamples> scratch_;
  size_t size_ = 0;
  bool own_;
};

class PerfRecording final : public Recording {
 public:
  /// Reads `file`, and then the files of bare records at `parts`.
  PerfRecording(Fd file, std::string name, const std::vector<std::string>& parts)
      : name_(std::move(name)) {
    PerfScan scan(header_, spe_, metadata);
    const PerfSection records = read_perf_header(file.get(), name_, header_, metadata.warnings);
    if (header_.heads_directory() && parts.empty()) {
      fail("{} is only the header of a recording; give -i the folder with its data.N files", name_);
    }
    scan.add(std::move(file), records, name_);
    for (const std::string& path : parts) {
      Fd part = open_regular_file(path);
      if (!part) fail("cannot read {}; check its permissions", path);
      const uint64_t size = file_size(part.get());
      scan.add(std::move(part), {0, size}, path);
    }
    scan.finish(name_);
    chunks_ = std::move(scan.chunks());
    files_ = std::move(scan.files());
    for (size_t i = 0; i < header_.attrs().size(); ++i) {
      formats_.emplace_back(header_.attrs()[i], metadata.run.events[i], i);
      dropped_.push_back(metadata.run.events[i].role == Event::Role::kTracking);
    }
  }

  size_t chunk_count() const override { return chunks_.size() + spe_.chunk_count(); }

  uint64_t earliest_ns(size_t index) const override {
    return index < chunks_.size() ? chunks_[index].earliest_ns
                                  : spe_.earliest_ns(index - chunks_.size());
  }

  void read_chunk(size_t index, ColumnSet columns, Batch& batch) const override {
    if (index >= chunks_.size()) return spe_.read_chunk(index - chunks_.size(), columns, batch);
    const PerfChunk& chunk = chunks_[index];
    thread_local std::string buffer;
    const size_t size = chunk.end - chunk.offset;
    if (buffer.size() < size) buffer.resize(size);
    std::string_view rest(buffer.data(),
                          read_at(chunk.fd, chunk.offset, {buffer.data(), size}, name_));

    batch.reset(chunk.samples, columns);
    SampleBlock block(header_.own_run().has_value());
    size_t rows = 0;
    for (size_t left = chunk.samples, bytes = 0; left > 0; rest.remove_prefix(bytes)) {
      bytes = whole_record_bytes(rest);
      if (bytes == 0) break;
      const std::string_view record(rest.data(), bytes);
      if (perf::header_of(record).type != PERF_RECORD_SAMPLE) continue;
      const size_t event = header_.event_of_sample(record);
      if (event >= formats_.size() || dropped_[event] != 0) continue;
      if (block.add(record, formats_[event])) --left;
      if (block.full()) rows += block.flush(batch, rows);
    }
    rows += block.flush(batch, rows);
    end_batch(batch, rows, columns);
  }

 private:
  /// Ends the batch after `rows`, and clears the columns that no perf.data has.
  static void end_batch(Batch& batch, size_t rows, ColumnSet columns) {
    std::vector<uint64_t> callers = std::move(batch.callers());
    batch.reset(rows, columns);
    batch.callers() = std::move(callers);
    for (const Column column :
         {Column::kSite, Column::kBlockOffset, Column::kBlockSize, Column::kBlockSerial}) {
      std::ranges::fill(batch[column], default_value(column));
    }
  }

  std::string name_;
  PerfHeader header_;
  SpeTrace spe_;  ///< Its chunks are numbered after the others.
  std::vector<Fd> files_;
  std::vector<PerfChunk> chunks_;
  std::vector<perf::SampleFormat> formats_;
  std::vector<uint8_t> dropped_;  ///< For each event: its samples mean nothing.
};

}  // namespace

bool is_perf_magic(std::string_view start) {
  return start.starts_with(kPerfMagic) || start.starts_with("2ELIFREP") ||
         start.starts_with("PERFFILE");
}

std::unique_ptr<Recording> open_perf_file(Fd file, const std::string& name) {
  return std::make_unique<PerfRecording>(std::move(file), name, std::vector<std::string>());
}

std::unique_ptr<Recording> open_perf_directory(const std::string& path) {
  Fd file = open_regular_file(path + "/data");
  if (!file) fail("{} is a folder that holds no perf recording; name a file with -i", path);
  std::vector<std::string> parts;
  for (const std::string& entry : system::list_folder(path)) {
    if (entry.starts_with("data.") && parse_unsigned(entry.substr(5))) {
      parts.push_back(fmt::format("{}/{}", path, entry));
    }
  }
  return std::make_unique<PerfRecording>(std::move(file), path, parts);
}

}  // namespace memprof::formats
