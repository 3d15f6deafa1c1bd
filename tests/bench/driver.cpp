// Writes a generated recording: as a perf.data, as a memprof.data, or through the recorder from
// the rings of a fake PMU. It also picks the loads out of a real one.

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/output_file.h"
#include "bench/ring_to_file.h"
#include "bench/server_recording.h"
#include "formats/memprof/file.h"
#include "formats/open.h"
#include "formats/perf_data/file.h"
#include "support/perf_files.h"

namespace memprof::bench {
namespace {

/// Copies a recording's sampled loads, without their physical addresses, and all of its mappings.
void copy_loads(const std::string& from, const std::string& to) {
  const auto recording = formats::open_recording(from);
  const Metadata& metadata = recording->metadata;
  OutputFile file(to, 0600);
  formats::MemprofWriter writer(file.fd(), to);
  writer.write_run(metadata.run);
  writer.write_processes(metadata.tasks, metadata.mappings);
  Batch loads;
  for (RawSample& raw : test::all_samples(*recording)) {
    raw.sample.phys_addr = 0;
    if (metadata.run.events[raw.sample.event].operation != Operation::kLoad) continue;
    if (loads.size() == formats::MemprofWriter::kChunkSamples) {
      writer.write_samples(std::exchange(loads, {}));
    }
    loads.push(raw.sample, raw.callers);
  }
  writer.write_samples(loads);
  writer.finish();
  file.publish();
}

void drive(const std::vector<std::string>& words) {
  if (words.size() == 3 && words[0] == "loads") {
    copy_loads(words[2], words[1]);
    return;
  }
  if (words.size() < 7) {
    fail(
        "usage: bench_driver perf|memprof|ring OUTPUT SAMPLES THREADS MAPPINGS BLOCKS ELF...\n"
        "   or: bench_driver loads OUTPUT RECORDING");
  }
  const std::string& form = words[0];
  const auto count = [&](size_t word) { return std::max(std::stoull(words[word]), 1ULL); };
  // The recorder reaches binaries through the process that maps them.
  const ServerRecording recording({.samples = count(2),
                                   .threads = count(3),
                                   .mappings = count(4),
                                   .blocks = count(5),
                                   .pid = form == "ring" ? static_cast<uint32_t>(::getpid()) : 4000,
                                   .binaries = {words.begin() + 6, words.end()}});
  OutputFile file(words[1], 0600);
  if (form == "perf") {
    formats::write_perf_file(recording, file.fd(), file.path());
  } else if (form == "memprof") {
    formats::write_memprof_file(recording, file.fd(), file.path());
  } else if (form == "ring") {
    const Throughput result = ring_to_file(recording, file.fd(), file.path());
    fmt::print("{} {} {}\n", result.samples, result.lost, result.time_ns);
  } else {
    fail("'{}' is no form; choose perf, memprof or ring", form);
  }
  file.publish();
}

}  // namespace
}  // namespace memprof::bench

int main(int argc, char** argv) {
  try {
    memprof::bench::drive({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "bench_driver: %s\n", error.what()));
    return 1;
  }
}
