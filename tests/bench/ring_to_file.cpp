#include "bench/ring_to_file.h"

#include "base/clock.h"
#include "perf/live/sampler.h"
#include "record/stream/pipeline.h"
#include "support/fake_kernel.h"

namespace memprof::bench {

Throughput ring_to_file(const Recording& recording, int fd, const std::string& name) {
  constexpr size_t kSamplesPerTurn = 4096;
  const Metadata& metadata = recording.metadata;
  const test::TempDir folder;
  test::FakeKernel kernel({test::write_skylake_sysfs(folder)});
  const record::Options options = {.heap = false};
  perf::Sampler sampler(kernel, options.request,
                        {{static_cast<pid_t>(metadata.tasks.front().pid)}, {}, true});
  Run run;
  sampler.describe_run(run);
  formats::MemprofWriter writer(fd, name);
  record::Pipeline pipeline(run, writer, nullptr, &kernel, options);

  uint64_t time_ns = 0;
  const auto take_turn = [&](bool last) {
    const uint64_t start_ns = monotonic_ns();
    sampler.drain(pipeline.inbox());
    pipeline.advance(UINT64_MAX);
    if (last) pipeline.flush();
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
  pipeline.finish();
  sampler.describe_run(run);
  return {pipeline.samples(), run.losses().ring, time_ns};
}

}  // namespace memprof::bench
