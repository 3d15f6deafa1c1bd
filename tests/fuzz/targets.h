#pragma once

// Each target takes untrusted bytes through one of our parsers, and on to a finished report.
// It may throw an Error. Any other exception is a fault, as is output that is unsafe or malformed.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "profile/profile.h"

namespace memprof::fuzz {

/// `question` picks the command, its keys and its format. The first kQuestions cover each command
/// in each format; asking one at a time keeps a run short.
using Target = void (*)(std::string_view bytes, uint64_t question);
inline constexpr uint64_t kQuestions = 40;

/// Steps: a ChunkKind with its payload, which is compressed and framed here so that no checksum
/// stands in the way; 6 with the numbers of a sample and its callers; 7 with bytes to add unframed.
void memprof_data(std::string_view bytes, uint64_t question);
void perf_data(std::string_view bytes, uint64_t question);
/// The bytes of an AUX ring.
void spe_packets(std::string_view bytes, uint64_t question);
/// Steps, which agent_ring.cpp lists.
void agent_ring(std::string_view bytes, uint64_t question);
/// Lines, each a letter and the argument of an option: e for -e, s for --sort, w for --where and
/// m for --min-weight.
void expressions(std::string_view bytes, uint64_t question);
/// A budget, a form feed, a baseline, and perhaps another form feed and the later baseline.
void baselines(std::string_view bytes, uint64_t question);

// What the targets share.

/// A field of a Protocol Buffers message, a form that can be mutated without losing its shape.
struct Step {
  uint32_t kind = 0;
  std::string_view bytes;

  /// The integer fields in `bytes`, in order, and zeros up to `least`.
  std::vector<uint64_t> numbers(size_t least) const;
};
std::vector<Step> steps_of(std::string_view bytes);

Fd memory_file(std::string_view bytes = {});
/// A file under tests/fuzz.
std::string fixture_path(std::string_view name);
/// Drops a perf.data's build ids, so that no binary on this machine is opened for it.
profile::Profile profile_of(std::unique_ptr<Recording> recording);
/// The recording in tests/compatibility.
const profile::Profile& sound_profile();

/// Runs a reading command.
void ask(const profile::Profile& profile, uint64_t question);
// These throw std::logic_error.
void expect_printable(std::string_view text);
void expect_json(std::string_view text);

}  // namespace memprof::fuzz
