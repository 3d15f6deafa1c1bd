#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/recording.h"
#include "naming/namer.h"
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

  /// The NUMA node of a CPU, if the recording has it.
  std::optional<uint32_t> node_of(uint64_t cpu) const;

 private:
  void name_from_binaries(naming::Detail detail, const std::string& symfs);

  std::unique_ptr<Recording> recording_;
  std::string name_;
  std::unique_ptr<spaces::AddressSpaces> spaces_;
  HashMap<uint64_t, uint32_t> nodes_by_cpu_;
};

}  // namespace memprof::profile
