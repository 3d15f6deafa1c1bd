#include "base/progress.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include <fmt/core.h>

namespace memprof {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience(1);
constexpr std::chrono::milliseconds kRefresh(100);

std::atomic<Progress::Display> current_display = nullptr;

}  // namespace

void Progress::set_display(Display display) {
  current_display = display;
}

Progress::Progress(std::string what, uint64_t steps) : what_(std::move(what)), steps_(steps) {
  if (current_display == nullptr) return;
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Progress::watch(const std::stop_token& stop) const {
  static Clock::time_point work_began;
  static Clock::time_point last_stage_ended;
  if (Clock::now() - last_stage_ended > kPatience) work_began = Clock::now();

  const Display display = current_display;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  bool shown = false;
  // A stage may be one of many that are each shorter than the time between refreshes.
  do {
    const auto spent = Clock::now() - work_began;
    if (spent < kPatience) continue;
    shown = true;
    display(steps_ != 0 && done_ < steps_ ? fmt::format("{}: {}%", what_, 100 * done_ / steps_)
                                          : fmt::format("{}: {} s", what_, spent / kPatience));
  } while (!stopped.wait_for(lock, stop, kRefresh, [&] { return stop.stop_requested(); }));
  if (shown) display("");
  last_stage_ended = Clock::now();
}

}  // namespace memprof
