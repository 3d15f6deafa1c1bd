#include "record/session.h"

#include <poll.h>

#include <algorithm>
#include <exception>

#include "base/clock.h"
#include "base/output_file.h"
#include "record/sources/sources.h"
#include "record/stream/pipeline.h"
#include "system/proc.h"
#include "system/process_status.h"

namespace memprof::record {
namespace {

constexpr uint64_t kPollNs = 8 * kMillisecondNs;
// What a killed recorder loses is this and the samples that wait for an address: under a second.
constexpr uint64_t kFlushNs = 750 * kMillisecondNs;
// A record has its time a little before it appears in its ring.
constexpr uint64_t kPublishingDelayNs = kMillisecondNs;

class Session {
 public:
  Session(perf::Kernel& kernel, const Options& options, system::SignalInbox& signals,
          Sources& sources)
      : options_(options),
        signals_(signals),
        program_(sources.program.get()),
        sampler_(sources.sampler.get()),
        agent_(sources.agent.get()),
        own_notes_(sources.notes),
        output_(options.output, 0600),
        writer_(output_.fd(), options.output),
        pipeline_(run_, writer_, agent_, sampler_ != nullptr ? &kernel : nullptr, options) {
    run_.machine = system::read_machine(kernel);
    run_.command = options.command;
    waits_.push_back({signals.fd(), POLLIN, 0});
    if (sampler_ == nullptr) return;
    for (const int fd : sampler_->wakeup_fds()) waits_.push_back({fd, POLLIN, 0});
    sampler_->describe_run(run_);
    watches_ = sampler_->source() == Source::kTimer && run_.events.front().has_addresses;
    if (watches_) pipeline_.search_for_sharers(kernel, run_.events.size());
  }

  Summary run() {
    describe_run();
    writer_.write_run(run_);
    describe_running_processes();
    begin_ns_ = monotonic_ns() + options_.delay_ns;
    if (options_.duration_ns) end_ns_ = begin_ns_ + *options_.duration_ns;
    if (sampler_ == nullptr) pipeline_.set_window(begin_ns_, end_ns_);
    start_if_due();
    if (program_ != nullptr) program_->release();

    std::exception_ptr failure;
    try {
      output_.publish(OutputFile::Earlier::kKeepAsOld);
      follow();
      finish();
    } catch (const std::exception&) {
      failure = std::current_exception();
      if (sampler_ != nullptr) sampler_->stop();
    }
    const int status = wait_for_program();
    if (failure) std::rethrow_exception(failure);
    return {.exit_status = status,
            .run = run_,
            .samples = pipeline_.samples(),
            .samples_by_event = pipeline_.samples_by_event(),
            .file_bytes = writer_.size_bytes()};
  }

 private:
  /// Adds the threads and mappings that were there before any event could report them.
  void describe_running_processes() {
    const auto add = [this](auto observations) {
      for (auto& one : observations) pipeline_.inbox().emplace_back(std::move(one));
    };
    for (const pid_t pid : is_system_wide(options_) ? system::list_processes() : options_.pids) {
      add(system::read_thread_names(pid, 0));
      add(system::read_mappings(pid, 0));
    }
    if (std::ranges::any_of(run_.events, &Event::has_kernel)) add(system::read_kernel_mappings());
    pipeline_.advance(0);
  }

  void start_if_due() {
    if (started_ || monotonic_ns() < begin_ns_) return;
    started_ = true;
    const bool starts_at_exec =
        options_.delay_ns == 0 && options_.pids.empty() && !is_system_wide(options_);
    if (sampler_ != nullptr && !starts_at_exec) sampler_->start();
    count_kernel_time();
    kernel_ns_ = 0;
  }

  void follow() {
    uint64_t next_flush_ns = monotonic_ns() + kFlushNs;
    while (true) {
      wait();
      const uint64_t now_ns = monotonic_ns();
      if (pass_on_interrupts() || target_ended() || now_ns >= end_ns_) return;
      start_if_due();
      drain();
      pipeline_.advance(horizon(now_ns));
      pipeline_.poll(now_ns);
      if (now_ns < next_flush_ns) continue;
      next_flush_ns = now_ns + kFlushNs;
      describe_run();
      pipeline_.flush();
    }
  }

  void wait() {
    const uint64_t time_ns = std::min(kPollNs, agent_ != nullptr ? agent_->patience_ns() : kPollNs);
    const timespec timeout = {0, static_cast<long>(time_ns)};
    ::ppoll(waits_.data(), waits_.size(), &timeout, nullptr);
    // A ring whose thread has gone would wake us for ever. It is still drained.
    std::erase_if(waits_, [](const pollfd& one) { return (one.revents & ~POLLIN) != 0; });
  }

  /// Returns whether to stop. A program decides for itself what an interrupt means.
  bool pass_on_interrupts() {
    while (const auto interrupt = signals_.take()) {
      if (program_ == nullptr) return true;
      if (!interrupt->from_terminal) ::kill(program_->pid(), interrupt->number);
    }
    return false;
  }

  bool target_ended() const {
    if (program_ != nullptr) return program_->ended();
    return !options_.pids.empty() && std::ranges::none_of(options_.pids, [](pid_t pid) {
      return system::read_process_status(pid).value_or(system::ProcessStatus{}).running;
    });
  }

  void drain() {
    if (sampler_ != nullptr) sampler_->drain(pipeline_.inbox());
    if (agent_ != nullptr) agent_->drain(pipeline_.inbox());
  }

  /// The moment up to which everything has been drained.
  uint64_t horizon(uint64_t drained_ns) {
    if (sampler_ == nullptr || sampler_->monotonic()) return drained_ns - kPublishingDelayNs;
    // We cannot read the kernel's clock, but all rings have been read since the last round's times.
    const uint64_t previous_ns = latest_seen_ns_;
    for (const Observation& one : pipeline_.inbox()) {
      latest_seen_ns_ = std::max(latest_seen_ns_, time_of(one));
    }
    return previous_ns;
  }

  void finish() {
    if (sampler_ != nullptr) sampler_->stop();
    drain();
    describe_run();
    pipeline_.finish();
  }

  int wait_for_program() {
    if (program_ == nullptr) return 0;
    waits_.resize(1);
    while (!program_->ended()) {
      wait();
      pass_on_interrupts();
    }
    return program_->reap();
  }

  /// Adds what the targets have spent in the kernel since the last call.
  void count_kernel_time() {
    const auto count = [this](pid_t pid, uint64_t total_ns) {
      kernel_ns_ += total_ns - std::min(total_ns, std::exchange(kernel_ns_by_pid_[pid], total_ns));
    };
    if (is_system_wide(options_)) {
      count(0, system::system_kernel_ns());
      return;
    }
    for (const pid_t pid : options_.pids.empty() ? std::vector{program_->pid()} : options_.pids) {
      if (const auto status = system::read_process_status(pid)) count(pid, status->kernel_ns);
    }
  }

  void describe_run() {
    run_.notes.clear();
    if (sampler_ != nullptr) sampler_->describe_run(run_);
    if (watches_) run_.events.push_back(SharerSearch::evidence_event());
    if (agent_ != nullptr) agent_->describe_run(run_);
    run_.notes.insert(run_.notes.end(), own_notes_.begin(), own_notes_.end());
    for (const std::string& note : run_.notes) {
      if (told_.insert(note).second) options_.tell(note);
    }
    if (!started_ || std::ranges::any_of(run_.events, &Event::has_kernel)) return;
    count_kernel_time();
    run_.unsampled_ns = std::max(run_.unsampled_ns, kernel_ns_);
  }

  const Options& options_;
  system::SignalInbox& signals_;
  system::Program* program_;
  perf::Sampler* sampler_;
  AgentLink* agent_;
  std::vector<std::string> own_notes_;

  Run run_;
  OutputFile output_;
  formats::MemprofWriter writer_;
  Pipeline pipeline_;

  std::vector<pollfd> waits_;
  HashSet<std::string> told_;
  HashMap<pid_t, uint64_t> kernel_ns_by_pid_;
  uint64_t kernel_ns_ = 0;
  uint64_t begin_ns_ = 0;
  uint64_t end_ns_ = UINT64_MAX;
  uint64_t latest_seen_ns_ = 0;
  bool started_ = false;
  bool watches_ = false;
};

Summary dry_run(const Sources& sources) {
  Summary summary;
  if (sources.sampler) {
    sources.sampler->describe_run(summary.run);
    summary.plan = sources.sampler->describe();
  } else {
    sources.agent->describe_run(summary.run);
    summary.plan = "no perf events: the agent sets a CPU-time timer on each thread\n";
  }
  return summary;
}

}  // namespace

Summary record(perf::Kernel& kernel, const Options& options) {
  system::SignalInbox signals;
  Sources sources = open_sources(kernel, options, signals);
  Summary summary =
      options.dry_run ? dry_run(sources) : Session(kernel, options, signals, sources).run();
  summary.reason = sources.reason;
  return summary;
}

}  // namespace memprof::record
