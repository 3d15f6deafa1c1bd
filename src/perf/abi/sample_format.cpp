#include "perf/abi/sample_format.h"

#include <algorithm>
#include <array>
#include <bit>

#include "arch/host.h"
#include "perf/abi/classify.h"

namespace memprof::perf {
namespace {

constexpr uint64_t kVaryingFields = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                    PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                                    PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
constexpr uint64_t kBranchCounters = 1 << 19;  // PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8.

/// Steps over the fields of a sample. Past the record's end it reads zeros and counts on, so that
/// one comparison at the end finds any overrun.
class FieldWalker {
 public:
  FieldWalker(std::string_view record, uint64_t sample_type, uint64_t position)
      : record_(record), sample_type_(sample_type), position_(position) {}

  bool has(uint64_t field) const { return (sample_type_ & field) != 0; }
  uint64_t position() const { return position_; }
  uint16_t offset_if(uint64_t field) const {
    return has(field) ? static_cast<uint16_t>(position_) : 0;
  }

  /// Steps over a field of one word, and returns its offset.
  uint16_t word(uint64_t field) {
    const uint16_t offset = offset_if(field);
    if (has(field)) position_ += 8;
    return offset;
  }

  template <class T = uint64_t>
  uint64_t count() {
    position_ += sizeof(T);
    return position_ <= record_.size() ? load<T>(record_.data() + position_ - sizeof(T)) : 0;
  }

  void skip(uint64_t items, uint64_t item_bytes) {
    position_ += std::min<uint64_t>(items, 1 << 16) * item_bytes;
  }

  void skip_registers(uint64_t mask) {
    if (count() != PERF_SAMPLE_REGS_ABI_NONE) skip(std::popcount(mask), 8);
  }

  void skip_counter_values(uint64_t format) {
    const uint64_t values = (format & PERF_FORMAT_GROUP) != 0 ? count() : 1;
    skip(std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
         8);
    skip(values, 8 + 8 * std::popcount(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
  }

  void skip_branches(uint64_t branch_type) {
    const uint64_t branches = count();
    if ((branch_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) skip(1, 8);
    skip(branches, (branch_type & kBranchCounters) != 0 ? 32 : 24);
  }

  void skip_stack() {
    const uint64_t bytes = count();
    skip(bytes, 1);
    if (bytes != 0) skip(1, 8);  // How much of it was filled.
  }

 private:
  std::string_view record_;
  uint64_t sample_type_;
  uint64_t position_;
};

bool is_context_marker(uint64_t entry) {
  return entry >= PERF_CONTEXT_MAX;
}

}  // namespace

uint64_t general_register_mask() {
  return arch::kPerfRegisterMask;
}

SampleFormat::SampleFormat(const perf_event_attr& attr, const Event& event, uint64_t event_index)
    : attr_(attr),
      event_index_(event_index),
      varies_((attr.sample_type & kVaryingFields) != 0),
      default_period_(attr.freq != 0 ? 1 : std::max<uint64_t>(attr.sample_period, 1)),
      // At this level the kernel raises the counter's period, but not the one that it reports.
      least_period_(attr.precise_ip == 3 && is_of_recent_core(event) ? 128 : 0),
      operation_(event.operation),
      event_decides_operation_(event.source == Source::kPebs &&
                               event.operation != Operation::kUnknown),
      has_addresses_(event.has_addresses),
      has_skid_(event.has_skid),
      samples_every_instruction_(event.source == Source::kIbs && event.has_addresses &&
                                 (attr.sample_type & PERF_SAMPLE_DATA_SRC) != 0),
      split_weight_((attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0),
      registers_are_for_stack_((attr.sample_type & PERF_SAMPLE_STACK_USER) != 0 &&
                               !samples_time(event.source)) {
  FieldWalker walker({}, attr.sample_type, sizeof(perf_event_header));
  walker.word(PERF_SAMPLE_IDENTIFIER);
  offsets_.ip = walker.word(PERF_SAMPLE_IP);
  offsets_.thread = walker.word(PERF_SAMPLE_TID);
  offsets_.time = walker.word(PERF_SAMPLE_TIME);
  offsets_.addr = walker.word(PERF_SAMPLE_ADDR);
  walker.word(PERF_SAMPLE_ID);
  walker.word(PERF_SAMPLE_STREAM_ID);
  offsets_.cpu = walker.word(PERF_SAMPLE_CPU);
  offsets_.period = walker.word(PERF_SAMPLE_PERIOD);
  fixed_bytes_ = walker.position();
  if (!varies_) fixed_bytes_ = walk_tail({}, offsets_);
}

uint64_t SampleFormat::walk_tail(std::string_view record, SampleOffsets& offsets) const {
  FieldWalker walker(record, attr_.sample_type, fixed_bytes_);
  if (walker.has(PERF_SAMPLE_READ)) walker.skip_counter_values(attr_.read_format);
  offsets.chain = walker.offset_if(PERF_SAMPLE_CALLCHAIN);
  if (walker.has(PERF_SAMPLE_CALLCHAIN)) walker.skip(walker.count(), 8);
  if (walker.has(PERF_SAMPLE_RAW)) walker.skip(walker.count<uint32_t>(), 1);
  if (walker.has(PERF_SAMPLE_BRANCH_STACK)) walker.skip_branches(attr_.branch_sample_type);
  offsets.registers = walker.offset_if(PERF_SAMPLE_REGS_USER);
  if (walker.has(PERF_SAMPLE_REGS_USER)) walker.skip_registers(attr_.sample_regs_user);
  offsets.stack = walker.offset_if(PERF_SAMPLE_STACK_USER);
  if (walker.has(PERF_SAMPLE_STACK_USER)) walker.skip_stack();
  offsets.weight = walker.word(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
  offsets.data_src = walker.word(PERF_SAMPLE_DATA_SRC);
  walker.word(PERF_SAMPLE_TRANSACTION);
  if (walker.has(PERF_SAMPLE_REGS_INTR)) walker.skip_registers(attr_.sample_regs_intr);
  offsets.phys_addr = walker.word(PERF_SAMPLE_PHYS_ADDR);
  walker.word(PERF_SAMPLE_CGROUP);
  offsets.page_bytes = walker.word(PERF_SAMPLE_DATA_PAGE_SIZE);
  return walker.position();
}

// A chain is unwound from the interrupt's registers, so it starts where the interrupt arrived.
uint64_t SampleView::chain_start() const {
  const uint64_t entries = field(at_->chain);
  for (uint64_t i = 0; i < entries; ++i) {
    if (!is_context_marker(chain_entry(i))) return chain_entry(i);
  }
  return 0;
}

uint64_t SampleView::interrupted_user_ip() const {
  for (uint64_t i = 0, entries = field(at_->chain); i + 1 < entries; ++i) {
    if (chain_entry(i) == PERF_CONTEXT_USER) return chain_entry(i + 1);
  }
  return ip();
}

// The room that was asked for is followed by the number of bytes that the stack had.
std::string_view SampleView::stack_bytes() const {
  const uint64_t room = field(at_->stack);
  if (room == 0) return {};
  const char* start = record_ + at_->stack + 8;
  return {start, std::min(room, load<uint64_t>(start + room))};
}

uint64_t SampleView::append_callers(std::vector<uint64_t>& out) const {
  const size_t before = out.size();
  const bool in_kernel = (flags() & kKernelMode) != 0;
  uint64_t context = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
  bool at_sampled_frame = true;
  for (uint64_t i = 0, entries = field(at_->chain); i < entries; ++i) {
    const uint64_t entry = chain_entry(i);
    if (is_context_marker(entry)) {
      context = entry;
      continue;
    }
    // The interrupt for a user access may arrive in the kernel, whose frames did not call it.
    if (!in_kernel && context == PERF_CONTEXT_KERNEL) continue;
    if (!at_sampled_frame || (in_kernel && context == PERF_CONTEXT_USER)) out.push_back(entry);
    at_sampled_frame = false;
  }
  return out.size() - before;
}

std::optional<Registers> SampleView::registers() const {
  const uint64_t mask = format_->attr_.sample_regs_user;
  if (mask != general_register_mask() || field(at_->registers) != PERF_SAMPLE_REGS_ABI_64) {
    return std::nullopt;
  }
  return arch::registers_from_perf(record_ + at_->registers + 8);
}

RawSample SampleView::raw() const {
  RawSample raw = {{.event = event(),
                    .time_ns = time_ns(),
                    .pid = pid(),
                    .tid = tid(),
                    .cpu = cpu(),
                    .flags = flags(),
                    .ip = ip(),
                    .addr = addr(),
                    .period = period(),
                    .data_src = data_src(),
                    .latency = latency(),
                    .ins_latency = ins_latency(),
                    .phys_addr = phys_addr()}};
  raw.page_bytes = field(at_->page_bytes);
  if (has_chain()) {
    raw.sample.skid_ip = skid_ip();
    raw.sample.depth = append_callers(raw.callers);
  }
  const auto known = at_->registers != 0 ? registers() : std::nullopt;
  if (!known) return raw;
  if (!format_->registers_are_for_stack_) raw.registers = std::make_shared<Registers>(*known);
  if (at_->stack != 0) {
    raw.stack = std::make_shared<StackCopy>(
        StackCopy{interrupted_user_ip(), *known, std::string(stack_bytes())});
  }
  return raw;
}

}  // namespace memprof::perf
