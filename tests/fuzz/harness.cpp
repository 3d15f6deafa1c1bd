#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "formats/open.h"
#include "fuzz/targets.h"

namespace memprof::fuzz {
namespace {

/// Visits the fields of one wire type, up to the first that is malformed.
template <class Visit>
void visit_fields(std::string_view bytes, protozero::pbf_wire_type type, const Visit& visit) {
  try {
    for (protozero::pbf_reader in(bytes.data(), bytes.size()); in.next();) {
      in.wire_type() == type ? visit(in) : in.skip();
    }
  } catch (const protozero::exception&) {
    return;
  }
}

}  // namespace

std::vector<uint64_t> Step::numbers(size_t least) const {
  std::vector<uint64_t> found;
  visit_fields(bytes, protozero::pbf_wire_type::varint,
               [&](protozero::pbf_reader& in) { found.push_back(in.get_uint64()); });
  found.resize(std::max(found.size(), least));
  return found;
}

std::vector<Step> steps_of(std::string_view bytes) {
  std::vector<Step> steps;
  visit_fields(bytes, protozero::pbf_wire_type::length_delimited, [&](protozero::pbf_reader& in) {
    const uint32_t kind = in.tag();
    const protozero::data_view view = in.get_view();
    steps.push_back({kind, {view.data(), view.size()}});
  });
  return steps;
}

Fd memory_file(std::string_view bytes) {
  Fd file(::memfd_create("input", MFD_CLOEXEC));
  if (!file) throw std::runtime_error("memfd_create: " + errno_text());
  write_all(file.get(), bytes, "input");
  return file;
}

std::string fixture_path(std::string_view name) {
  return MEMPROF_FUZZ_DIR "/" + std::string(name);
}

profile::Profile profile_of(std::unique_ptr<Recording> recording) {
  Metadata& metadata = recording->metadata;
  if (!metadata.self_contained) {
    for (Mapping& mapping : metadata.mappings) mapping.file.build_id.clear();
  }
  return {std::move(recording), "input", naming::Detail::kCode, fixture_path("sys")};
}

const profile::Profile& sound_profile() {
  static const profile::Profile profile =
      profile_of(formats::open_recording(fixture_path("../compatibility/recording-v1.data")));
  return profile;
}

void expect_printable(std::string_view text) {
  const auto is_control = [](uint8_t byte) { return (byte < ' ' && byte != '\n') || byte == 0x7f; };
  if (std::ranges::any_of(text, is_control)) {
    throw std::logic_error("a control character in: " + std::string(text));
  }
}

void expect_json(std::string_view text) {
  if (!nlohmann::json::accept(text)) throw std::logic_error("not JSON: " + std::string(text));
}

}  // namespace memprof::fuzz
