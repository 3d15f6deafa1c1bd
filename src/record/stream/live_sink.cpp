#include "record/stream/live_sink.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "base/hash.h"
#include "base/output_file.h"

namespace memprof::record {
namespace {

/// Details may take one part in this many of a core, once the first few have come.
constexpr uint64_t kDetailsPatience = 60;
constexpr uint64_t kEagerDetails = 2;

class WindowRecording final : public Recording {
 public:
  size_t chunk_count() const override { return chunks.size(); }
  void read_chunk(size_t index, ColumnSet /*columns*/, Batch& batch) const override {
    batch = *chunks[index];
  }

  std::vector<std::shared_ptr<const Batch>> chunks;
};

template <class T>
void append_all(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

LiveSink::LiveSink(uint64_t window_ns)
    : window_ns_(window_ns),
      spool_file_(open_scratch_file()),
      spool_(spool_file_.get(), "a scratch file") {}

void LiveSink::write(const Metadata& news, const Batch& samples) {
  const std::scoped_lock lock(mutex_);
  spool_.write_metadata(news);
  spool_.write_samples(samples);
  written_ns_ = monotonic_ns();
  instalments_.push_back(
      {written_ns_, known_.run.unsampled_ns, std::make_shared<const Batch>(samples), news.traces});
  known_.run = news.run;
  append_all(known_.tasks, news.tasks);
  append_all(known_.mappings, news.mappings);
  if (news.names != Names{}) later_names_.push_back(news.names);
  while (written_ns_ - instalments_.front().written_ns >= window_ns_) instalments_.pop_front();
  // Samples wait a little in the stream, and so are older than their instalment.
  constexpr uint64_t kStreamDelayNs = 5 * kSecondNs;
  forget_ended_processes(known_.run.end_ns -
                         std::min(known_.run.end_ns, window_ns_ + kStreamDelayNs));
}

/// A server that forks for each request would otherwise fill memory with its children's mappings.
void LiveSink::forget_ended_processes(uint64_t before_ns) {
  HashSet<uint32_t> ended;
  for (const TaskEvent& task : known_.tasks) {
    if (task.kind == TaskEvent::Kind::kExit && task.pid == task.tid && task.time_ns < before_ns) {
      ended.insert(task.pid);
    } else if (task.kind != TaskEvent::Kind::kExit) {
      ended.erase(task.pid);
    }
  }
  // A child has its parent's mappings.
  for (const TaskEvent& task : known_.tasks | std::views::reverse) {
    if (task.kind == TaskEvent::Kind::kFork && !ended.contains(task.pid))
      ended.erase(task.parent_pid);
  }
  std::erase_if(known_.tasks, [&](const TaskEvent& task) { return ended.contains(task.pid); });
  std::erase_if(known_.mappings,
                [&](const Mapping& mapping) { return ended.contains(mapping.pid); });
}

bool LiveSink::wants_details() const {
  const std::scoped_lock lock(mutex_);
  return !instalments_.empty() && !instalments_.back().samples->empty() &&
         written_ns_ >= details_due_ns_;
}

void LiveSink::write_details(const Metadata& details) {
  const std::scoped_lock lock(mutex_);
  const uint64_t now_ns = monotonic_ns();
  // The first also opens the debug information, which the later ones find open.
  details_due_ns_ =
      now_ns + (++details_count_ < kEagerDetails ? 2 : kDetailsPatience) * (now_ns - written_ns_);
  later_names_.insert(later_names_.begin(), std::move(known_.names));
  known_.names = join(std::exchange(later_names_, {}));
  details_ = details;
}

void LiveSink::add_details(Metadata& metadata) const {
  std::vector<Names> names = {known_.names, details_.names};
  append_all(names, later_names_);
  metadata.names = join(std::move(names));
  append_all(metadata.traces, details_.traces);
  metadata.huge_ranges = details_.huge_ranges;
  metadata.run.machine.latencies = details_.run.machine.latencies;
  metadata.self_contained = true;
}

std::unique_ptr<Recording> LiveSink::window() const {
  const std::scoped_lock lock(mutex_);
  auto recording = std::make_unique<WindowRecording>();
  Metadata& metadata = recording->metadata = {known_.run, known_.tasks, known_.mappings};
  add_details(metadata);
  std::ranges::stable_sort(metadata.tasks, {}, &TaskEvent::time_ns);
  std::ranges::stable_sort(metadata.mappings, {}, &Mapping::time_ns);
  metadata.run.start_ns = metadata.run.end_ns;
  if (!instalments_.empty())
    metadata.run.unsampled_ns -=
        std::min(metadata.run.unsampled_ns, instalments_.front().unsampled_before_ns);
  for (const Instalment& instalment : instalments_) {
    append_all(metadata.traces, instalment.traces);
    if (instalment.samples->empty()) continue;
    recording->chunks.push_back(instalment.samples);
    metadata.run.start_ns =
        std::min(metadata.run.start_ns, std::ranges::min((*instalment.samples)[Column::kTime]));
  }
  return recording;
}

void LiveSink::save(const std::string& path) const {
  OutputFile output(path, 0600);
  std::unique_ptr<Recording> all;
  {
    const std::scoped_lock lock(mutex_);
    all = formats::open_memprof_file(Fd(::fcntl(spool_file_.get(), F_DUPFD_CLOEXEC, 0)),
                                     "a scratch file");
    add_details(all->metadata);
  }
  formats::write_memprof_file(*all, output.fd(), path);
  output.publish(OutputFile::Earlier::kKeepAsOld);
}

}  // namespace memprof::record
