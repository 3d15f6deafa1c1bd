#pragma once

// Keeps the last few seconds of a recording in memory for a live view, and all of it in a scratch
// file in case it is to be saved.

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "formats/memprof/file.h"
#include "record/stream/sink.h"

namespace memprof::record {

/// Other threads may call `window` and `save` while the stream writes.
class LiveSink final : public Sink {
 public:
  explicit LiveSink(uint64_t window_ns);

  void write(const Metadata& news, const Batch& samples) override;
  bool wants_details() const override;
  void write_details(const Metadata& details) override;
  void finish() override {}

  /// The samples of the last `window_ns`, or those before the end if it has come.
  std::unique_ptr<Recording> window() const;
  /// Throws if the file cannot be written.
  void save(const std::string& path) const;

 private:
  struct Instalment {
    uint64_t written_ns = 0;
    uint64_t unsampled_before_ns = 0;  ///< Run::unsampled_ns before its samples.
    std::shared_ptr<const Batch> samples;
    std::vector<AccessTrace> traces;
  };

  void forget_ended_processes(uint64_t before_ns);
  void add_details(Metadata& metadata) const;

  uint64_t window_ns_;
  Fd spool_file_;
  formats::MemprofWriter spool_;
  mutable std::mutex mutex_;
  Metadata known_;  ///< Its names are those that came before the details.
  Metadata details_;
  std::vector<Names> later_names_;
  std::deque<Instalment> instalments_;
  uint64_t written_ns_ = 0;
  uint64_t details_due_ns_ = 0;
  uint64_t details_count_ = 0;
};

}  // namespace memprof::record
