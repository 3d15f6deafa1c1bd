#pragma once

#include <functional>
#include <vector>

#include "record/stream/sink.h"

namespace memprof::test {

/// Keeps what a stream writes.
class MemorySink final : public record::Sink {
 public:
  void write(const Metadata& news, const Batch& batch) override {
    before_write();
    run = news.run;
    for (size_t i = 0; i < batch.size(); ++i) samples.push_back(batch.at(i));
    callers.insert(callers.end(), batch.callers().begin(), batch.callers().end());
  }
  void finish() override {}

  std::function<void()> before_write = [] {};
  Run run;
  std::vector<Sample> samples;
  std::vector<uint64_t> callers;  ///< Of all the samples.
};

}  // namespace memprof::test
