#include "render/export/pprof.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>

#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/text.h"
#include "render/wording/names.h"

namespace memprof::render {
namespace {

using protozero::pbf_writer;

/// The numbers of the fields that are written, by message.
namespace proto {
enum Profile : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kDuration = 10,
  kDefaultSampleType = 14,
};
enum ValueType : uint8_t { kType = 1, kUnit = 2 };
enum Sample : uint8_t { kLocations = 1, kValues = 2, kLabel = 3 };
enum Label : uint8_t { kKey = 1, kText = 2 };
enum Mapping : uint8_t { kHasFunctions = 7, kHasFiles = 8, kHasLines = 9, kHasInlines = 10 };
enum Location : uint8_t { kMappingId = 2, kLine = 4 };
enum Line : uint8_t { kFunctionId = 1, kLineNumber = 2 };
enum Function : uint8_t { kName = 2, kFile = 4 };
/// Of a mapping, a location and a function.
constexpr uint32_t kId = 1;
}  // namespace proto

class PprofWriter {
 public:
  explicit PprofWriter(const analysis::Stacks& stacks) : stacks_(stacks) { intern(""); }

  std::string write() && {
    for (const Event& event : stacks_.events) write_sample_types(event);
    for (const analysis::Stack& stack : stacks_.stacks) write_sample(stack);
    write_mapping();
    for (size_t i = 0; i < stacks_.frames.size(); ++i) write_frame(i + 1, stacks_.frames[i]);
    profile_.add_uint64(proto::kDuration, stacks_.duration_ns);
    if (!stacks_.events.empty()) {
      profile_.add_uint64(proto::kDefaultSampleType, type_name("cost", stacks_.events.front()));
    }
    for (const std::string& text : strings_) profile_.add_string(proto::kString, text);
    return std::move(bytes_);
  }

 private:
  uint64_t intern(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(printable(text), strings_.size());
    if (added) strings_.push_back(entry->first);
    return entry->second;
  }

  uint64_t type_name(const std::string& measure, const Event& event) {
    return intern(stacks_.events.size() == 1 ? measure : measure + ":" + event.name);
  }

  void write_sample_types(const Event& event) {
    const std::string_view unit = cost_unit(event);
    const auto write_type = [&](const std::string& measure, std::string_view its_unit) {
      pbf_writer type(profile_, proto::kSampleType);
      type.add_uint64(proto::kType, type_name(measure, event));
      type.add_uint64(proto::kUnit, intern(its_unit));
    };
    write_type("samples", "count");
    write_type("cost", unit == "ns" ? "nanoseconds" : unit);
  }

  void write_sample(const analysis::Stack& stack) {
    std::vector<uint64_t> locations(stack.frames.rbegin(), stack.frames.rend());
    for (uint64_t& location : locations) ++location;
    std::vector<uint64_t> values(2 * stacks_.events.size());
    values[2 * stack.event] = stack.samples;
    values[2 * stack.event + 1] = stack.cost;
    pbf_writer sample(profile_, proto::kSample);
    sample.add_packed_uint64(proto::kLocations, locations.begin(), locations.end());
    sample.add_packed_uint64(proto::kValues, values.begin(), values.end());
    for (size_t k = 0; k < stack.identities.size(); ++k) {
      if (stack.identities[k].is(query::Word::kNotApplicable)) continue;
      pbf_writer label(sample, proto::kLabel);
      label.add_uint64(proto::kKey, intern(stacks_.keys[k]->name));
      label.add_uint64(proto::kText, intern(stack.identities[k].label()));
    }
  }

  /// One that claims to have all its names, so that no reader goes looking for binaries.
  void write_mapping() {
    using namespace proto;
    pbf_writer mapping(profile_, kMapping);
    mapping.add_uint64(kId, 1);
    for (const auto has : {kHasFunctions, kHasFiles, kHasLines, kHasInlines}) {
      mapping.add_bool(has, true);
    }
  }

  void write_frame(uint64_t id, const analysis::StackFrame& frame) {
    const std::pair names(intern(frame_text(frame)), intern(frame.file));
    const auto [entry, added] = function_ids_.try_emplace(names, function_ids_.size() + 1);
    if (added) {
      pbf_writer function(profile_, proto::kFunction);
      function.add_uint64(proto::kId, entry->second);
      function.add_uint64(proto::kName, names.first);
      function.add_uint64(proto::kFile, names.second);
    }
    pbf_writer location(profile_, proto::kLocation);
    location.add_uint64(proto::kId, id);
    location.add_uint64(proto::kMappingId, 1);
    pbf_writer line(location, proto::kLine);
    line.add_uint64(proto::kFunctionId, entry->second);
    line.add_uint64(proto::kLineNumber, frame.line);
  }

  const analysis::Stacks& stacks_;
  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::vector<std::string> strings_;
  HashMap<std::string, uint64_t> string_ids_;
  HashMap<std::pair<uint64_t, uint64_t>, uint64_t> function_ids_;
};

std::string gzipped(std::string_view bytes) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  if (bytes.size() > INT_MAX) fail("a pprof file holds 2 GiB at most; keep less with --where");
  z_stream stream = {};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);  // With room for the bound, one call does it all.
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

}  // namespace

std::string pprof_bytes(const analysis::Stacks& stacks) {
  return gzipped(PprofWriter(stacks).write());
}

}  // namespace memprof::render
