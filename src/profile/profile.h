#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/recording.h"
#include "naming/namer.h"
#include "profile/judgements.h"
#include "profile/path_table.h"
#include "profile/region_index.h"
#include "spaces/address_spaces.h"

namespace memprof::profile {

/// A recording that is ready to be resolved. Threads may share it.
class Profile {
 public:
  /// A recording without names gets them to that `detail`, from the binaries under `symfs`.
  /// Messages call it `name`.
  Profile(std::unique_ptr<Recording> recording, std::string name, naming::Detail detail,
          const std::string& symfs = {});

  const std::string& name() const { return name_; }
  const Recording& recording() const { return *recording_; }
  const Metadata& metadata() const { return recording_->metadata; }
  const Run& run() const { return metadata().run; }
  const Names& names() const { return metadata().names; }
  const spaces::AddressSpaces& spaces() const { return *spaces_; }

  /// The module that a region shows, or null.
  const Module* module_of(const spaces::Region& region) const {
    return region.module != spaces::kNoModule ? &names().modules[region.module] : nullptr;
  }

  static constexpr uint32_t kNoFile = UINT32_MAX;
  /// The first of Metadata::mappings that shows the same file as this one, or a copy of it with the
  /// same base name and build id. kNoFile for the likes of [heap], and for the kernel.
  uint32_t first_mapping_of_file(uint32_t mapping) const { return first_mappings_[mapping]; }
  /// The path of that first mapping, for any path of the file.
  std::string_view usual_path(std::string_view path) const;

  /// The NUMA node of a CPU, if the recording has it.
  std::optional<uint32_t> node_of(uint64_t cpu) const;

  const RegionIndex& regions() const { return regions_; }

  /// It grows as queries meet paths.
  PathTable& paths() const { return *paths_; }

  /// Empty until analysis::judge_waiting has called `keep`.
  const TimeJudgements& time_judgements() const { return time_judgements_; }
  void keep(TimeJudgements judgements) { time_judgements_ = std::move(judgements); }

 private:
  void name_from_binaries(naming::Detail detail, const std::string& symfs);
  void number_files();

  std::unique_ptr<Recording> recording_;
  std::string name_;
  RegionIndex regions_{run().regions};
  TimeJudgements time_judgements_;
  std::unique_ptr<spaces::AddressSpaces> spaces_;
  std::unique_ptr<PathTable> paths_ = std::make_unique<PathTable>();
  HashMap<uint64_t, uint32_t> nodes_by_cpu_;
  std::vector<uint32_t> first_mappings_;
  HashMap<std::string_view, uint32_t> first_mappings_by_path_;
};

}  // namespace memprof::profile
