#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The parts of perf.data that perf defines, rather than the kernel.
//
//   file mode:  header | ids | attributes | records | feature table | features
//   pipe mode:  16 bytes of header | records, among them attributes and features

namespace memprof::formats {

inline constexpr std::string_view kPerfMagic = "PERFILE2";

struct PerfSection {
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct PerfFileHeader {
  static constexpr uint64_t kPipeBytes = 16;

  std::array<char, 8> magic = {};
  uint64_t size = 0;
  uint64_t attr_entry_bytes = 0;  ///< An attribute and the PerfSection of its ids.
  PerfSection attrs;
  PerfSection data;
  PerfSection event_types;
  std::array<uint64_t, 4> features = {};  ///< A bit for each PerfFeature.
};

enum class PerfFeature : uint64_t {
  kBuildIds = 2,
  kHost = 3,
  kKernel = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCpuModel = 8,
  kCpuId = 9,
  kCommand = 11,
  kEventNames = 12,
  kNumaNodes = 14,
  kPmuNames = 16,
  kDirectory = 24,
  kOwnRun = 237,  ///< memprof's: the Run, as memprof.data stores it.
};

/// The types of the records that perf adds to the kernel's. They have no trailer.
enum PerfRecordType : uint32_t {
  kPerfAttrRecord = 64,
  kPerfTracingRecord = 66,
  kPerfBuildIdRecord = 67,
  kPerfRoundRecord = 68,
  kPerfTraceInfoRecord = 70,
  kPerfTraceRecord = 71,
  kPerfEventUpdateRecord = 78,
  kPerfClockRecord = 79,
  kPerfFeatureRecord = 80,
  kPerfCompressedRecord = 81,
  kPerfPaddedCompressedRecord = 83,
};

/// In a build id record's `misc`: the id's length follows it.
inline constexpr uint16_t kBuildIdHasSize = 1 << 15;

/// The name under which the build id of a mapping's file is listed.
inline std::string_view build_id_key(std::string_view path) {
  constexpr std::string_view kKernelImage = "[kernel.kallsyms]";
  return path.starts_with(kKernelImage) ? kKernelImage : path;
}

/// In a file with PerfFeature::kOwnRun, the unused word beside a sample's CPU holds its flags, and
/// above them its width.
inline constexpr int kSpareWidthShift = 16;

}  // namespace memprof::formats
