#pragma once

#include <span>
#include <vector>

#include "naming/fields.h"
#include "profile/profile.h"

namespace memprof::profile {

// The columns that a View's methods read.
inline constexpr ColumnSet kCodeColumns = {Column::kPid, Column::kTime, Column::kFlags,
                                           Column::kIp};
inline constexpr ColumnSet kDataColumns = {Column::kPid, Column::kTime, Column::kFlags,
                                           Column::kAddr};
inline constexpr ColumnSet kCostColumns = {Column::kEvent, Column::kPeriod, Column::kLatency,
                                           Column::kFlags};
inline constexpr ColumnSet kEvidenceColumns =
    kCodeColumns | kDataColumns |
    ColumnSet{Column::kSite, Column::kBlockOffset, Column::kBlockSize};
inline constexpr ColumnSet kFieldColumns =
    kEvidenceColumns | ColumnSet{Column::kDataSrc, Column::kWidth};

/// A symbol, and the module that has it. The symbol is null if there is none.
struct FoundSymbol {
  const Symbol* symbol = nullptr;
  uint32_t module = spaces::kNoModule;
  uint64_t offset = 0;  ///< Of the address that was looked up.
};

/// One thread's window on a profile: a batch of samples, and what they resolve to. Each derived
/// column is worked out when it is first asked for, and lasts until the batch changes.
class View {
 public:
  explicit View(const Profile& profile) : profile_(profile), locator_(profile.spaces()) {}

  void load(size_t chunk, ColumnSet columns);
  /// Looks at a batch that the caller has made.
  void load(Batch batch);
  /// Drops each sample whose entry in `wanted` is 0.
  void keep(std::span<const uint8_t> wanted);

  const Profile& profile() const { return profile_; }
  const Batch& batch() const { return batch_; }
  size_t size() const { return batch_.size(); }
  /// Needs Column::kEvent.
  const Event& event_of(size_t sample) const {
    return profile_.run().events[batch_[Column::kEvent][sample]];
  }

  /// These need kCostColumns, kCodeColumns and kDataColumns. A sample without an address has a
  /// data region of kind kUnmapped.
  std::span<const uint64_t> costs();
  std::span<const spaces::NamedRegion* const> code_regions() {
    if (code_regions_.size() != size()) find_code_regions();
    return code_regions_;
  }
  std::span<const spaces::NamedRegion* const> data_regions() {
    if (data_regions_.size() != size()) find_data_regions();
    return data_regions_;
  }
  /// Needs kJudgementColumns; for hardware samples, only kCostColumns, the flags and the source.
  std::span<const Judgement> judgements() {
    if (judgements_.size() != size()) judge_samples(*this, judgements_);
    return judgements_;
  }
  /// Needs Column::kDepth.
  std::span<const uint64_t> callers_of(size_t sample);

  // These need the pid, the time and the flags, and take any address in the sample's process.
  const spaces::NamedRegion& region_at(size_t sample, uint64_t address) {
    const uint64_t flags = batch_[Column::kFlags][sample];
    // A guest's addresses mean nothing in the host's address spaces.
    if ((flags & kGuestMode) != 0) return profile_.spaces().nowhere();
    return locator_.find(static_cast<uint32_t>(batch_[Column::kPid][sample]),
                         batch_[Column::kTime][sample], address, (flags & kKernelMode) != 0);
  }
  FoundSymbol function_at(size_t sample, uint64_t address);
  uint32_t space_of(size_t sample);

  /// Need kCodeColumns.
  FoundSymbol function_of(size_t sample);
  const CodePoint* instruction_of(size_t sample);
  /// The global, thread-local or (for code read as data) function at the sample's address. Needs
  /// kDataColumns, Column::kSite and Column::kBlockOffset.
  FoundSymbol data_symbol_of(size_t sample);
  /// Null if no known block was live at the address. Needs Column::kSite.
  const Site* site_of(size_t sample) const;
  /// Needs kFieldColumns.
  naming::TypedOffset field_of(size_t sample);

 private:
  struct SymbolMemo {
    uint64_t address = 0;
    uint64_t offset = 0;
    const Symbol* symbol = nullptr;
    uint32_t module = spaces::kNoModule;
  };
  struct PointMemo {
    uint64_t address = 0;
    const CodePoint* point = nullptr;
    uint32_t module = spaces::kNoModule;
  };
  struct FieldMemo {
    naming::DataEvidence evidence;
    naming::TypedOffset place;
  };

  void forget_derived();
  void find_code_regions();
  void find_data_regions();
  /// The function there, unless it is wanted `as_data` and there is an object.
  FoundSymbol symbol_in(const spaces::Region& region, uint64_t address, bool as_data);

  const Profile& profile_;
  spaces::Locator locator_;
  Batch batch_;
  std::vector<uint64_t> costs_;
  std::vector<Judgement> judgements_;
  std::vector<const spaces::NamedRegion*> code_regions_;
  std::vector<const spaces::NamedRegion*> data_regions_;
  std::vector<size_t> caller_starts_;
  std::vector<SymbolMemo> function_memos_;
  std::vector<SymbolMemo> data_memos_;
  std::vector<PointMemo> point_memos_;
  std::vector<FieldMemo> field_memos_;
};

}  // namespace memprof::profile
