#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/perf_data/header.h"
#include "formats/perf_data/spe_trace.h"
#include "formats/perf_data/stream.h"
#include "model/recording.h"
#include "perf/abi/classify.h"

namespace memprof::formats {

/// A run of whole records, some of them samples.
struct PerfChunk {
  int fd = -1;
  uint64_t offset = 0;
  uint64_t end = 0;
  size_t samples = 0;
  uint64_t earliest_ns = UINT64_MAX;
};

/// The one pass that opening makes over the records of a perf.data: it collects everything but
/// the samples, and notes where those are.
class PerfScan {
 public:
  PerfScan(PerfHeader& header, SpeTrace& spe, Metadata& metadata)
      : header_(header), spe_(spe), metadata_(metadata) {}

  /// Scans a section of `file`, which then stays open in files().
  void add(Fd file, PerfSection section, const std::string& name);
  /// Completes the metadata of the recording called `name`.
  void finish(const std::string& name);

  std::vector<PerfChunk>& chunks() { return chunks_; }
  std::vector<Fd>& files() { return files_; }

 private:
  struct EventTally {
    perf::SampleFormat format;
    perf::FieldsSeen seen;
    Losses lost;              ///< As the kernel's records tell them.
    uint64_t final_lost = 0;  ///< The same ring losses, as perf read them at its exit.
  };

  /// Returns the unpacked records, if any were compressed.
  Fd scan(int fd, PerfSection section, const std::string& name, bool may_be_packed);
  /// Its time, if it is sound.
  std::optional<uint64_t> count_sample(std::string_view record);
  void read_kernel_record(std::string_view record);
  void read_perf_record(std::string_view record, int fd, PerfRecordReader& reader);
  void add_tallies();
  void settle_losses();
  void deduce_run();

  PerfHeader& header_;
  SpeTrace& spe_;
  Metadata& metadata_;
  std::vector<Fd> files_;
  std::vector<PerfChunk> chunks_;
  std::vector<EventTally> tallies_;
  uint64_t first_ns_ = UINT64_MAX;
  uint64_t last_ns_ = 0;
  uint64_t bad_records_ = 0;
  uint64_t max_side_band_ = 1 << 20;  ///< Only compressed records can pass it.
  std::optional<uint32_t> trace_type_;
};

}  // namespace memprof::formats
