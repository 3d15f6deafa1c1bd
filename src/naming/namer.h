#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/names.h"
#include "naming/binaries.h"

namespace memprof::naming {

/// An address in a module's own terms; see Module::segments.
struct ModuleAddress {
  ModuleId module = 0;
  uint64_t address = 0;

  auto operator<=>(const ModuleAddress&) const = default;
};

/// How much to look up. Each level includes those before it, and is slower.
enum class Detail : uint8_t { kSegments, kSymbols, kLines, kTypes, kCode };

/// Naming at the end of a recording is bounded. A later command can read what that left.
enum class Effort : uint8_t { kBounded, kWhole };

/// Gathers the names of what samples touched, as instalments for `join`.
class Namer {
 public:
  /// `wrappers` are regular expressions for functions that allocate on their caller's behalf.
  /// Throws UsageError if one is malformed.
  Namer(Binaries& binaries, const std::vector<std::string>& wrappers);
  ~Namer();

  // These are called for every sample, and are cheap when the address has been seen.
  void touch_code(ModuleAddress instruction, uint64_t cost);
  /// An address within a call instruction, and the cost of a sample beneath it.
  void touch_call(ModuleAddress call, uint64_t cost);
  /// A skid address, which needs a symbol only.
  void touch_function(ModuleAddress code);
  /// That instruction accessed a block of the site.
  void touch_block(SiteId site, ModuleAddress instruction, uint64_t cost);
  void touch_data(ModuleAddress data);
  void touch_thread_local(ModuleAddress offset_in_block);

  /// A new site for the blocks allocated under these return addresses, innermost first.
  /// Several sites may come to have one name.
  SiteId add_site(Site::Kind kind, std::span<const ModuleAddress> stack, std::string name);
  /// The site of a module's TLS block, or with no module of thread storage at large.
  SiteId thread_local_site(std::optional<ModuleId> module);
  /// Adds to the totals of the site that has, or would have, this stack's name. Call it once for
  /// each stack, touched by samples or not, before `finish`.
  void count_blocks(Site::Kind kind, std::span<const ModuleAddress> stack, const std::string& name,
                    uint64_t blocks, uint64_t bytes);
  /// Before the blocks are counted for another `finish`.
  void forget_counts();

  /// The first frame of a stack whose callers can have no bearing on a site's name or type,
  /// whatever debug information may say later. Nothing if that is the last anyway.
  std::optional<size_t> last_needed_frame(std::span<const ModuleAddress> stack);

  /// What is new since the last call, as far as symbol tables tell: quick enough for each second.
  /// It has the segments of every module, touched or not.
  Names take_symbols();
  /// The last instalment.
  Names finish(Detail detail, Effort effort = Effort::kBounded);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::naming
