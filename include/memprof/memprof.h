// Reads memprof.data and perf.data from C++17 or later. Link with memprof::memprof.
//
// Keys and their labels are those of `memprof report --sort`. Names come from the profiled program
// and are not escaped.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace memprof::v1 {

/// A bad file, key or condition. The message names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// "KEY=VALUE" as for --where, with a whole label or a glob. All of them must hold.
using Conditions = std::vector<std::string>;

/// One sample. It lasts only until the visitor returns.
class Sample {
 public:
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  /// Costs of different events must not be added.
  std::string_view event() const;
  /// Of the cost: "ns", "cycles", "faults" or "events".
  std::string_view unit() const;
  std::uint64_t cost() const;
  std::uint64_t time_ns() const;
  std::uint32_t pid() const;
  std::uint32_t tid() const;
  std::uint64_t ip() const;
  /// Of the data, if it is known to the byte.
  std::optional<std::uint64_t> address() const;
  /// If it was measured: in cycles from a PMU, and in nanoseconds from the probe.
  std::optional<std::uint64_t> latency() const;
  /// Such as "Order::price" for the key "field".
  std::string label(std::string_view key) const;

 private:
  friend class Recording;
  struct Cursor;
  explicit Sample(Cursor& cursor) : cursor_(cursor) {}

  Cursor& cursor_;
};

struct Row {
  std::vector<std::string> labels;  ///< One for each key.
  std::uint64_t samples = 0;
  std::uint64_t cost = 0;
  double share = 0;  ///< Of the table's cost, from 0 to 1.
};

/// The rows of one event, costliest first. They add up to its totals.
struct Table {
  std::string event;
  std::string unit;
  std::uint64_t samples = 0;
  std::uint64_t cost = 0;
  std::vector<Row> rows;
};

/// An open recording. Copies share it, and any threads may use it at once.
class Recording {
 public:
  /// A perf.data gets its names from the binaries under `symfs`, or else from this machine's.
  explicit Recording(const std::string& path, const std::string& symfs = {});

  /// "pebs", "ibs", "spe", "timer", "signal", "faults" or "other".
  std::string_view source() const;
  /// Damage and losses that could mislead.
  std::vector<std::string> warnings() const;

  /// Calls `visitor` with each sample, on the calling thread and in no promised order.
  void visit(const std::function<void(const Sample&)>& visitor, const Conditions& where = {}) const;

  /// `keys` has commas between them: "object,field". The work is spread over all CPUs.
  std::vector<Table> group_by(std::string_view keys, const Conditions& where = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

std::vector<std::string> key_names();

}  // namespace memprof::v1

#pragma GCC visibility pop
