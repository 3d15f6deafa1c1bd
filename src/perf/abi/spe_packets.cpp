#include "perf/abi/spe_packets.h"

#include <algorithm>

#include "perf/abi/records.h"

namespace memprof::perf {
namespace {

/// Headers, with the bits that give the payload's size cleared where the size varies.
enum SpeHeader : uint8_t {
  kSpePadding = 0x00,
  kSpeEnd = 0x01,
  kSpeLongForm = 0x20,  ///< To 0x23. The low bits extend the index in the header that follows.
  kSpeFirstWithPayload = 0x40,
  kSpeEvents = 0x42,
  kSpeSource = 0x43,
  kSpeAccess = 0x49,
  kSpeContextEl1 = 0x64,
  kSpeContextEl2 = 0x65,
  kSpeTimestamp = 0x71,
  kSpeTotalLatency = 0x98,
  kSpePc = 0xb0,
  kSpeAddress = 0xb2,
  kSpePhysicalAddress = 0xb3,
};
constexpr uint8_t kSpeSizeBits = 0x30;

size_t spe_payload_bytes(uint8_t header) {
  return size_t{1} << ((header & kSpeSizeBits) >> 4);
}

uint64_t spe_payload(const char* bytes, size_t size) {
  if (size == 8) return load<uint64_t>(bytes);
  if (size == 4) return load<uint32_t>(bytes);
  return size == 2 ? load<uint16_t>(bytes) : load<uint8_t>(bytes);
}

void keep_spe_payload(uint8_t header, uint64_t payload, SpeRecord& record) {
  switch (header) {
    case kSpePc:
      record.pc = payload;
      break;
    case kSpeAddress:
      record.address = payload;
      break;
    case kSpePhysicalAddress:
      record.physical_address = payload;
      break;
    case kSpeTotalLatency:
      record.latency = payload;
      break;
    case kSpeAccess:
      record.access = static_cast<uint8_t>(payload);
      break;
    case kSpeContextEl1:
    case kSpeContextEl2:
      record.context = static_cast<uint32_t>(payload);
      break;
    case kSpeTimestamp:
      record.ticks = payload;
      break;
    default:
      if ((header & ~kSpeSizeBits) == kSpeEvents) record.events = payload;
      if ((header & ~kSpeSizeBits) == kSpeSource) record.source = payload;
  }
}

}  // namespace

SpeReader::SpeReader(std::string_view bytes, uint64_t position, std::span<const uint64_t> cuts)
    : bytes_(bytes),
      start_(position),
      cuts_(std::ranges::upper_bound(cuts, position), cuts.end()) {}

bool SpeReader::next(SpeRecord& record) {
  for (;;) {
    const bool is_cut = !cuts_.empty() && cuts_[0] - start_ <= bytes_.size();
    const size_t end = is_cut ? cuts_[0] - start_ : bytes_.size();
    while (at_ < end && bytes_[at_] == kSpePadding) ++at_;
    const size_t limit = std::min(end, at_ + kMaxRecordBytes);
    size_t after = at_;
    const Outcome outcome = read_record(after, limit, record);
    if (outcome == Outcome::kWhole) {
      at_ = after;
      return true;
    }
    if (outcome == Outcome::kDamaged || limit - at_ == kMaxRecordBytes) {
      at_ = after;
      ++damaged_;
    } else if (is_cut) {
      at_ = end;
      cuts_ = cuts_.subspan(1);
    } else {
      return false;
    }
  }
}

SpeReader::Outcome SpeReader::read_record(size_t& at, size_t end, SpeRecord& record) const {
  record = {};
  while (at < end) {
    const auto first = static_cast<uint8_t>(bytes_[at]);
    if (first <= kSpeEnd) {
      ++at;
      if (first == kSpeEnd) return Outcome::kWhole;
      continue;
    }
    const bool is_long = (first & ~3) == kSpeLongForm;
    if (is_long && end - at < 2) break;
    const size_t payload_at = at + (is_long ? 2 : 1);
    const auto header = static_cast<uint8_t>(bytes_[payload_at - 1]);
    if (is_long && header == kSpePadding) {
      const uint64_t alignment = 2U << (first & 3);
      const size_t aligned = payload_at + (0 - start_ - payload_at) % alignment;
      if (aligned > end) break;
      at = aligned;
      continue;
    }
    if (header < kSpeFirstWithPayload) {
      ++at;
      return Outcome::kDamaged;
    }
    const size_t size = spe_payload_bytes(header);
    if (size > end - payload_at) break;
    // Packets that are not known here, such as those of a higher index, are passed over.
    if (!is_long || first == kSpeLongForm) {
      // A record has one PC, so the one before was broken off.
      if (header == kSpePc && record.pc) return Outcome::kDamaged;
      keep_spe_payload(header, spe_payload(bytes_.data() + payload_at, size), record);
    }
    at = payload_at + size;
    if (record.ticks) return Outcome::kWhole;
  }
  return Outcome::kUnfinished;
}

}  // namespace memprof::perf
