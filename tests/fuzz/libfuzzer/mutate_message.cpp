// Changes one field of a Protocol Buffers message, at any depth, and keeps the lengths around it
// right. Mutating bytes blindly would nearly always break them.

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using Random = std::minstd_rand;
using Wire = protozero::pbf_wire_type;

struct WireField {
  uint32_t tag = 0;
  Wire type = Wire::varint;
  uint64_t number = 0;
  std::string bytes;
};

/// Empty if `bytes` are not a message.
std::vector<WireField> parse_fields(const std::string& bytes) {
  std::vector<WireField> fields;
  try {
    for (protozero::pbf_reader in(bytes); in.next();) {
      WireField& field = fields.emplace_back(WireField{in.tag(), in.wire_type()});
      if (field.type == Wire::fixed32) return {};
      if (field.type == Wire::varint) field.number = in.get_uint64();
      if (field.type == Wire::fixed64) field.number = in.get_fixed64();
      if (field.type == Wire::length_delimited) field.bytes = in.get_bytes();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

void mutate_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void mutate_number(uint64_t& number, Random& random) {
  const uint64_t edges[] = {random() % 8, number + random() % 129 - 64, ~uint64_t{random() % 64},
                            (uint64_t{1} << random() % 64) - random() % 2};
  if (random() % 3 != 0) {
    number = edges[random() % std::size(edges)];
  } else {
    LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(&number), sizeof number, sizeof number);
  }
}

void mutate_message(std::string& bytes, Random& random) {
  std::vector<WireField> fields = parse_fields(bytes);
  if (fields.empty() || random() % 64 == 0) return mutate_bytes(bytes);
  // The longer of two, since it has more inside it.
  const auto any = [&] { return fields.begin() + static_cast<int>(random() % fields.size()); };
  const auto field =
      std::max({any(), any()}, [](auto a, auto b) { return a->bytes.size() < b->bytes.size(); });
  const auto choice = random() % 16;
  if (choice == 0) {
    fields.erase(field);
  } else if (choice == 1) {
    fields.insert(any(), WireField(*field));
  } else if (choice == 2) {
    fields.push_back({static_cast<uint32_t>(1 + random() % 18)});
    mutate_number(fields.back().number, random);
  } else if (field->type == Wire::length_delimited) {
    mutate_message(field->bytes, random);
  } else {
    mutate_number(field->number, random);
  }
  bytes.clear();
  protozero::pbf_writer out(bytes);
  for (const WireField& each : fields) {
    if (each.type == Wire::varint) out.add_uint64(each.tag, each.number);
    if (each.type == Wire::fixed64) out.add_fixed64(each.tag, each.number);
    if (each.type == Wire::length_delimited) out.add_bytes(each.tag, each.bytes);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Random random(seed);
  std::string bytes(data, data + size);
  for (auto changes = 1 + random() % 4; changes > 0; --changes) mutate_message(bytes, random);
  if (bytes.size() > max_size) return size;
  std::ranges::copy(bytes, data);
  return bytes.size();
}
