#include "bench/ring_to_file.h"

#include "base/clock.h"
#include "record/sources/perf_source.h"
#include "record/stream/file_sink.h"
#include "record/stream/stream.h"
#include "support/fake_kernel.h"

namespace memprof::bench {

Throughput ring_to_file(const Recording& recording, int fd, const std::string& name) {
  constexpr size_t kSamplesPerTurn = 4096;
  const Metadata& metadata = recording.metadata;
  const test::TempDir folder;
  test::FakeKernel kernel({test::write_skylake_sysfs(folder)});
  record::PerfSource source(kernel, {},
                            {{static_cast<pid_t>(metadata.tasks.front().pid)}, {}, true});
  Run run;
  source.describe(run);
  record::FileSink sink(fd, name);
  record::Stream stream({}, {}, run, sink);

  record::Delivery delivery;
  uint64_t time_ns = 0;
  const auto take_turn = [&](bool last) {
    const uint64_t start_ns = monotonic_ns();
    source.drain(delivery);
    delivery.horizon_ns = UINT64_MAX;  // The recording's times are not the clock's.
    if (last) source.describe(delivery.run.emplace());
    stream.take(delivery, start_ns);
    time_ns += monotonic_ns() - start_ns;
  };

  for (const TaskEvent& task : metadata.tasks) kernel.happen(task);
  auto mapping = metadata.mappings.begin();
  Batch batch;
  for (size_t chunk = 0; chunk < recording.chunk_count(); ++chunk) {
    recording.read_chunk(chunk, ColumnSet::all(), batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      Sample sample = batch.at(i);
      for (; mapping != metadata.mappings.end() && mapping->time_ns <= sample.time_ns; ++mapping) {
        kernel.happen(*mapping);
      }
      sample.cpu %= 2;  // The fake machine's.
      kernel.happen(sample);
      if ((i + 1) % kSamplesPerTurn == 0) take_turn(false);
    }
  }
  take_turn(true);
  stream.finish();
  return {stream.samples(), stream.describe().losses().ring, time_ns};
}

}  // namespace memprof::bench
