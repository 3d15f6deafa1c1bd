#pragma once

// Arm's Statistical Profiling Extension writes no SAMPLE records. For each operation that it
// follows, it writes a run of packets into the AUX ring, and perf.data holds those bytes unchanged.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace memprof::perf {

/// The payloads of one operation's packets, as they were written. Any may be missing.
struct SpeRecord {
  std::optional<uint64_t> pc;
  std::optional<uint64_t> address;
  std::optional<uint64_t> physical_address;
  std::optional<uint64_t> ticks;
  std::optional<uint64_t> events;
  std::optional<uint64_t> source;
  std::optional<uint32_t> context;  ///< The thread, as the outermost pid namespace numbers it.
  std::optional<uint8_t> access;    ///< What kind of load or store it is, if it is one.
  uint64_t latency = 0;             ///< Cycles from its dispatch to its completion.

  bool operator==(const SpeRecord&) const = default;
};

/// The records in some bytes of one ring. Positions count all the bytes that the ring has held.
class SpeReader {
 public:
  /// No CPU writes a longer record.
  static constexpr size_t kMaxRecordBytes = 2048;

  /// `bytes` start between two records, at `position`. `cuts` are the ascending positions at which
  /// the hardware broke off a record.
  SpeReader(std::string_view bytes, uint64_t position, std::span<const uint64_t> cuts = {});

  /// Returns false when no whole record is left.
  bool next(SpeRecord& record);

  /// The bytes that have not been read. At the end, they are the start of a record.
  std::string_view rest() const { return bytes_.substr(at_); }
  /// Of `rest`.
  uint64_t position() const { return start_ + at_; }
  /// Records that were passed over because no CPU would write them.
  uint64_t damaged() const { return damaged_; }

 private:
  enum class Outcome : uint8_t { kWhole, kUnfinished, kDamaged };

  /// Reads packets from `at` up to `end`, and moves `at` past them.
  Outcome read_record(size_t& at, size_t end, SpeRecord& record) const;

  std::string_view bytes_;
  uint64_t start_;
  std::span<const uint64_t> cuts_;
  size_t at_ = 0;
  uint64_t damaged_ = 0;
};

}  // namespace memprof::perf
