#include "support/spe_packets.h"

#include "base/cursor.h"

namespace memprof::test {
namespace {

template <class Payload, class T>
void add_spe_packet(std::string& out, uint8_t header, const std::optional<T>& payload) {
  if (!payload) return;
  append_bytes(out, header);
  append_bytes(out, static_cast<Payload>(*payload));
}

}  // namespace

std::string spe_bytes(const perf::SpeRecord& record) {
  std::string out;
  add_spe_packet<uint64_t>(out, 0xb0, record.pc);
  add_spe_packet<uint32_t>(out, 0x65, record.context);
  add_spe_packet<uint8_t>(out, record.access ? 0x49 : 0x48,
                          std::optional(record.access.value_or(0)));
  add_spe_packet<uint32_t>(out, 0x62, record.events);
  add_spe_packet<uint16_t>(out, 0x99, std::optional(3));
  add_spe_packet<uint16_t>(out, 0x98, std::optional(record.latency));
  add_spe_packet<uint64_t>(out, 0xb2, record.address);
  add_spe_packet<uint64_t>(out, 0xb3, record.physical_address);
  add_spe_packet<uint8_t>(out, 0x43, record.source);
  out.resize(record.ticks ? 55 : 63);
  add_spe_packet<uint64_t>(out, 0x71, record.ticks);
  out.resize(64, '\x01');
  return out;
}

}  // namespace memprof::test
