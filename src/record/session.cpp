// One recording, from the program's release to the end of the file:
//
//     this thread:          sources -> Delivery
//     the stream's thread:             Delivery -> stream -> memprof.data
//
// This thread only drains the rings and watches the clock, the signals and the program.

#include "record/session.h"

#include <poll.h>

#include <algorithm>
#include <csignal>
#include <exception>

#include "base/clock.h"
#include "base/output_file.h"
#include "record/empty_cause.h"
#include "record/kept_output.h"
#include "record/setup.h"
#include "record/stream/file_sink.h"
#include "record/stream/stream_thread.h"
#include "record/targets.h"
#include "system/machine.h"
#include "system/process_status.h"

namespace memprof::record {
namespace {

constexpr uint64_t kPollNs = 8 * kMillisecondNs;
// A killed recorder loses this much, and the samples that wait in the stream: under a second.
constexpr uint64_t kFlushNs = 750 * kMillisecondNs;

/// Also tells the user each note when it first appears.
class TellingSink final : public FileSink {
 public:
  TellingSink(int fd, const Options& options) : FileSink(fd, options.output), options_(options) {}

  void write(const Metadata& news, const Batch& samples) override {
    for (const std::string& note : news.run.notes) {
      if (told_.insert(note).second) options_.tell(note);
    }
    FileSink::write(news, samples);
  }

 private:
  const Options& options_;
  HashSet<std::string> told_;
};

class Session {
 public:
  Session(perf::Kernel& kernel, const Options& options, system::SignalInbox& signals, Setup& setup,
          const Watcher& watcher)
      : options_(options),
        signals_(signals),
        setup_(setup),
        sources_(setup.sources),
        machine_(system::read_machine(kernel.sysfs_root())),
        watcher_(watcher),
        stream_({options.alloc_wrappers, options.request.operation}, sources_.capabilities(),
                describe_run(), watcher.sink) {
    waits_.push_back({setup.program ? setup.program->fd() : signals.fd(), POLLIN, 0});
    for (const int fd : sources_.wakeup_fds()) waits_.push_back({fd, POLLIN, 0});
  }

  Summary run() {
    // Sampling begins only when what is running already has been taken in, which can be slow.
    deliver_here();
    begin_ns_ = monotonic_ns() + options_.delay_ns;
    if (options_.duration_ns) end_ns_ = begin_ns_ + *options_.duration_ns;
    start_if_due();
    if (setup_.program) setup_.program->release();

    std::exception_ptr failure;
    try {
      watcher_.on_start();
      follow();
      watcher_.on_end();
      has_ended_ = true;
      deliver_here();
      stream_.finish(find_empty_cause(options_, setup_.executable, stream_.describe(),
                                      setup_.processes->usage()));
    } catch (const std::exception&) {
      failure = std::current_exception();
      sources_.stop();
      watcher_.on_end();
    }
    if (setup_.program && watcher_.has_left()) ::kill(setup_.program->pid(), SIGTERM);
    const int status = setup_.program ? setup_.program->reap() : 0;
    if (failure) std::rethrow_exception(failure);
    return {.exit_status = status,
            .run = stream_.describe(),
            .reason = setup_.reason,
            .samples = stream_.samples(),
            .samples_by_event = stream_.samples_by_event()};
  }

 private:
  Run describe_run() {
    Run run = sources_.describe();
    run.machine = machine_;
    run.command = options_.command;
    run.notes.insert(run.notes.end(), setup_.notes.begin(), setup_.notes.end());
    if (has_ended_) watcher_.complete(run);
    return run;
  }

  /// Drains every source, and has the stream write an instalment, on this thread.
  void deliver_here() {
    sources_.clear_backlog();
    sources_.drain(delivery_);
    delivery_.run = describe_run();
    stream_.take(delivery_, monotonic_ns());
    sources_.clear_backlog();
  }

  void start_if_due() {
    if (started_ || monotonic_ns() < begin_ns_) return;
    started_ = true;
    sources_.start();
  }

  /// Feeds the stream until it is time to stop, and stops the sources.
  void follow() {
    StreamThread stream(stream_);
    uint64_t next_flush_ns = monotonic_ns() + kFlushNs;
    while (true) {
      wait();
      const uint64_t now_ns = monotonic_ns();
      if (should_stop() || now_ns >= end_ns_) break;
      start_if_due();
      sources_.drain(delivery_);
      if (now_ns >= next_flush_ns) {
        next_flush_ns = now_ns + kFlushNs;
        delivery_.run = describe_run();
      }
      if (stream.offer(delivery_)) sources_.clear_backlog();
    }
    sources_.stop();
    stream.close();
  }

  void wait() {
    const timespec timeout = {0, static_cast<long>(std::min(kPollNs, sources_.patience_ns()))};
    ::ppoll(waits_.data(), waits_.size(), &timeout, nullptr);
    // A ring whose thread has gone would wake us for ever. It is still drained.
    std::erase_if(waits_, [](const pollfd& one) { return (one.revents & ~POLLIN) != 0; });
  }

  /// With a program, signals go to it, and it decides what they mean.
  bool should_stop() const {
    if (watcher_.has_left()) return true;
    if (setup_.program) return setup_.program->ended();
    if (signals_.stop_requested()) return true;
    return !options_.pids.empty() && std::ranges::none_of(options_.pids, [](pid_t pid) {
      return system::read_process_status(pid).value_or(system::ProcessStatus{}).running;
    });
  }

  const Options& options_;
  system::SignalInbox& signals_;
  Setup& setup_;
  SourceSet& sources_;
  Machine machine_;
  const Watcher& watcher_;
  bool has_ended_ = false;
  Stream stream_;

  Delivery delivery_;
  std::vector<pollfd> waits_;
  uint64_t begin_ns_ = 0;
  uint64_t end_ns_ = UINT64_MAX;
  bool started_ = false;
};

/// The work that its user points at outweighs any that the program counts.
void add_work(const KeptOutput& output, const std::string& pattern, Run& run) {
  output.pass_on();
  run.work = output.work(pattern);
  for (WorkRegion& region : run.regions) region.work = 0;
  if (run.work == 0)
    run.notes.push_back(fmt::format(
        "--work '{}' found no number in the program's output; check the pattern", pattern));
}

}  // namespace

Summary record(perf::Kernel& kernel, const Options& options) {
  Options targeted = with_all_targets(options, kernel.sysfs_root());
  std::optional<KeptOutput> kept;
  if (!options.work_pattern.empty()) targeted.streams = kept.emplace().streams();
  system::SignalInbox signals;
  Setup setup = set_up(kernel, targeted, signals);
  if (options.dry_run)
    return {.run = setup.sources.describe(), .reason = setup.reason, .plan = setup.sources.plan()};
  OutputFile output(options.output, 0600);
  TellingSink sink(output.fd(), options);
  Watcher watcher = {sink, [&] { output.publish(OutputFile::Earlier::kKeepAsOld); }};
  if (kept) watcher.complete = [&](Run& run) { add_work(*kept, options.work_pattern, run); };
  Summary summary = Session(kernel, targeted, signals, setup, watcher).run();
  summary.file_bytes = sink.size_bytes();
  return summary;
}

Summary watch(perf::Kernel& kernel, const Options& options, const Watcher& watcher) {
  const Options targeted = with_all_targets(options, kernel.sysfs_root());
  system::SignalInbox signals;
  Setup setup = set_up(kernel, targeted, signals);
  return Session(kernel, targeted, signals, setup, watcher).run();
}

}  // namespace memprof::record
