#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "arch/function.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include "record/attribution/live_processes.h"

namespace memprof::record {

/// Decodes the code around sampled addresses, once for each. Code comes from its file, or from the
/// process if it has none.
class CodeCache {
 public:
  explicit CodeCache(LiveProcesses& processes) : processes_(processes) {}

  struct Found {
    std::shared_ptr<const arch::Arrivals> arrivals;  ///< Null if the code cannot be read.
    uint64_t bias = 0;
  };
  /// How the thread may have come to the sample's IP. Two landings must differ in `farthest`.
  Found arrivals_at(const Sample& sample, arch::Landing landing);

  /// What the instruction at a precise sample's own IP does.
  struct Shape {
    Operation operation = Operation::kUnknown;
    uint32_t width = 0;
    bool locked = false;
    bool own_frame = false;
  };
  /// `instruction` is where `ip` lies in its file.
  /// The sample's `operation` tells which access is meant if there are two.
  Shape shape_at(uint64_t ip, naming::ModuleAddress instruction, Operation operation);
  /// Makes a later shape_at faster.
  void expect_shape_at(uint64_t ip) const { prefetch(&recent_shapes_[slot_of(ip)]); }

  /// Generated code may have been replaced since it was read.
  void forget_generated_code() { generated_.clear(); }

 private:
  using Key = std::pair<uint32_t, uint64_t>;
  using SharedArrivals = std::shared_ptr<const arch::Arrivals>;

  struct alignas(32) RecentShape {
    naming::ModuleAddress instruction = {spaces::kNoModule};
    Shape shape;
  };
  static constexpr size_t kRecentShapes = 1 << 14;

  static size_t slot_of(uint64_t ip) { return mix(ip) % kRecentShapes; }
  Shape find_shape(naming::ModuleAddress instruction, Operation operation);
  const arch::Function* function_at(naming::ModuleAddress code);
  SharedArrivals from_file(naming::ModuleAddress code, arch::Landing landing);
  static SharedArrivals from_process(uint32_t pid, uint64_t ip, arch::Landing landing);

  LiveProcesses& processes_;
  HashMap<Key, std::unique_ptr<arch::Function>> functions_;  ///< By module and start.
  HashMap<Key, SharedArrivals> in_files_;                    ///< By module, address and landing.
  HashMap<Key, SharedArrivals> generated_;                   ///< By pid, address and landing.
  HashMap<Key, Shape> shapes_;
  std::vector<RecentShape> recent_shapes_ = std::vector<RecentShape>(kRecentShapes);
};

}  // namespace memprof::record
