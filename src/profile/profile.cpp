#include "profile/profile.h"

#include <algorithm>
#include <mutex>

#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "naming/later_names.h"
#include "profile/view.h"

namespace memprof::profile {
namespace {

/// Costs by address. Most samples are added up in a small table in front of the map.
class Costs {
 public:
  void add(naming::ModuleAddress where, uint64_t cost) {
    const uint64_t hash = (where.address + (uint64_t{where.module} << 40)) * 0x9e3779b97f4a7c15;
    Recent& recent = recent_[hash >> (64 - kRecentBits)];
    if (recent.where.address != where.address || recent.where.module != where.module) [[unlikely]] {
      retire(std::exchange(recent, {where}));
    }
    recent.cost += cost;
  }
  size_t size() const { return settled_.size(); }

  /// Calls `visit(where, cost)` for each address, and forgets them.
  template <class Visit>
  void drain(const Visit& visit) {
    for (Recent& recent : recent_) retire(std::exchange(recent, {}));
    for (const auto& [at, cost] : settled_) visit(naming::ModuleAddress{at.first, at.second}, cost);
    settled_.clear();
  }

 private:
  struct Recent {
    naming::ModuleAddress where = {spaces::kNoModule};
    uint64_t cost = 0;
  };
  static constexpr unsigned kRecentBits = 13;

  void retire(const Recent& recent) {
    if (recent.where.module == spaces::kNoModule) return;
    settled_[{recent.where.module, recent.where.address}] += recent.cost;
  }

  std::vector<Recent> recent_ = std::vector<Recent>(1 << kRecentBits);
  HashMap<std::pair<naming::ModuleId, uint64_t>, uint64_t> settled_;
};

/// What one worker's samples touched, gathered so that the Namer is locked but seldom.
class TouchedAddresses {
 public:
  TouchedAddresses(const Profile& profile, const std::vector<naming::ModuleId>& module_ids)
      : view_(profile), module_ids_(module_ids) {}

  void gather(size_t chunk) {
    view_.load(chunk, kCodeColumns | kDataColumns | kCostColumns |
                          ColumnSet{Column::kDepth, Column::kSkidIp});
    const Batch& batch = view_.batch();
    const auto code = view_.code_regions();
    const auto data = view_.data_regions();
    const auto costs = view_.costs();
    for (size_t i = 0; i < batch.size(); ++i) {
      add(code_, *code[i], batch[Column::kIp][i], costs[i]);
      add(data_, *data[i], batch[Column::kAddr][i], 0);
      if (batch[Column::kDepth][i] != 0) {
        for (const uint64_t caller : view_.callers_of(i)) {
          add(calls_, view_.region_at(i, caller - 1), caller - 1, costs[i]);
        }
      }
      if (const uint64_t skid = batch[Column::kSkidIp][i]; skid != 0) {
        add(functions_, view_.region_at(i, skid), skid, 0);
      }
    }
  }

  bool large() const {
    return code_.size() + data_.size() + calls_.size() + functions_.size() > 100'000;
  }

  void hand_to(naming::Namer& namer) {
    code_.drain([&](naming::ModuleAddress at, uint64_t cost) { namer.touch_code(at, cost); });
    data_.drain([&](naming::ModuleAddress at, uint64_t /*cost*/) { namer.touch_data(at); });
    calls_.drain([&](naming::ModuleAddress at, uint64_t cost) { namer.touch_call(at, cost); });
    functions_.drain(
        [&](naming::ModuleAddress at, uint64_t /*cost*/) { namer.touch_function(at); });
  }

 private:
  void add(Costs& costs, const spaces::Region& region, uint64_t address, uint64_t cost) {
    if (region.module == spaces::kNoModule) return;
    costs.add({module_ids_[region.mapping], address - region.bias}, cost);
  }

  View view_;
  const std::vector<naming::ModuleId>& module_ids_;
  Costs code_;
  Costs data_;
  Costs calls_;
  Costs functions_;
};

void touch_all(const Profile& profile, const std::vector<naming::ModuleId>& module_ids,
               naming::Namer& namer) {
  const size_t workers = worker_count();
  const size_t chunks = profile.recording().chunk_count();
  std::vector<TouchedAddresses> touched(workers, TouchedAddresses(profile, module_ids));
  std::mutex mutex;
  Progress progress("finding names", chunks);
  parallel_for(chunks, workers, [&](size_t worker, size_t chunk) {
    touched[worker].gather(chunk);
    progress.step();
    if (!touched[worker].large()) return;
    const std::scoped_lock lock(mutex);
    touched[worker].hand_to(namer);
  });
  for (TouchedAddresses& addresses : touched) addresses.hand_to(namer);
}

/// Names again, with no bound on the work, the binaries that were left partly unread.
Names read_the_rest(const Profile& profile, naming::Detail detail, const std::string& symfs) {
  naming::Binaries binaries = naming::Binaries::on_disk(symfs);
  std::vector<naming::ModuleId> module_ids;
  bool is_any_found = false;
  for (Mapping mapping : profile.metadata().mappings) {
    // The others count towards the whole cost, but without a build id they are not opened.
    const Module* module = profile.names().module(mapping.file);
    if (module == nullptr || !naming::is_worth_finishing(*module)) mapping.file.build_id.clear();
    is_any_found |= binaries.elf(module_ids.emplace_back(binaries.add(mapping))) != nullptr;
  }
  if (!is_any_found) return {};
  naming::Namer namer(binaries, {});
  touch_all(profile, module_ids, namer);
  const Progress progress("reading debug information");
  return join({namer.finish(detail, naming::Effort::kWhole)});
}

}  // namespace

Profile::Profile(std::unique_ptr<Recording> recording, std::string name, naming::Detail detail,
                 const std::string& symfs)
    : recording_(std::move(recording)), name_(std::move(name)) {
  if (!metadata().self_contained) name_from_binaries(detail, symfs);
  if (!spaces_) spaces_ = std::make_unique<spaces::AddressSpaces>(metadata());
  for (const NumaNode& node : run().machine.nodes) {
    for (const uint32_t cpu : node.cpus) nodes_by_cpu_[cpu] = node.id;
  }
  number_files();
  Names& stored = recording_->metadata.names;
  naming::make_symbols_readable(stored);
  if (detail >= naming::Detail::kLines &&
      std::ranges::any_of(stored.modules, naming::is_worth_finishing))
    naming::adopt_finished(stored,
                           read_the_rest(*this, std::max(detail, naming::Detail::kTypes), symfs));
}

void Profile::number_files() {
  HashMap<std::pair<std::string_view, std::string_view>, uint32_t> by_build;
  for (const Mapping& mapping : metadata().mappings) {
    const auto number = static_cast<uint32_t>(first_mappings_.size());
    const FileIdentity& file = mapping.file;
    if (spaces::classify(mapping) != spaces::Region::Kind::kFile || !file.path.starts_with('/')) {
      first_mappings_.push_back(kNoFile);
      continue;
    }
    const auto [first, added] = first_mappings_by_path_.try_emplace(file.path, number);
    if (added && !file.build_id.empty()) {
      first.value() =
          by_build.try_emplace({base_name(file.path), file.build_id}, number).first->second;
    }
    first_mappings_.push_back(first->second);
  }
}

std::string_view Profile::usual_path(std::string_view path) const {
  const auto first = first_mappings_by_path_.find(path);
  if (first == first_mappings_by_path_.end()) return path;
  return metadata().mappings[first->second].file.path;
}

std::optional<uint32_t> Profile::node_of(uint64_t cpu) const {
  const auto found = nodes_by_cpu_.find(cpu);
  return found != nodes_by_cpu_.end() ? std::optional(found->second) : std::nullopt;
}

void Profile::name_from_binaries(naming::Detail detail, const std::string& symfs) {
  Metadata& metadata = recording_->metadata;
  naming::Binaries binaries = naming::Binaries::on_disk(symfs);
  std::vector<naming::ModuleId> module_ids;
  for (Mapping& mapping : metadata.mappings) {
    module_ids.push_back(spaces::shows_module(mapping) ? binaries.add(mapping) : spaces::kNoModule);
  }
  naming::Namer namer(binaries, {});
  metadata.names = join({namer.take_symbols()});
  if (detail == naming::Detail::kSegments) return;

  spaces_ = std::make_unique<spaces::AddressSpaces>(metadata);
  touch_all(*this, module_ids, namer);

  const size_t modules = metadata.names.modules.size();
  std::vector<Names> instalments;
  instalments.push_back(std::move(metadata.names));
  instalments.push_back(namer.finish(detail));
  metadata.names = join(std::move(instalments));
  if (metadata.names.modules.size() != modules) spaces_.reset();
}

}  // namespace memprof::profile
