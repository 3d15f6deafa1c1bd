#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "formats/memprof/file.h"
#include "record/stream/sink.h"

namespace memprof::record {

/// Writes a memprof.data, which can be read after each instalment.
class FileSink : public Sink {
 public:
  /// The caller owns the descriptor. Messages call the file `name`.
  FileSink(int fd, std::string name) : writer_(fd, std::move(name)) {}

  void write(const Metadata& news, const Batch& samples) override {
    // What samples refer to goes first, so that a file that is cut anywhere names all that it has.
    writer_.write_metadata(news);
    writer_.write_samples(samples);
  }
  void finish() override { writer_.finish(); }

  uint64_t size_bytes() const { return writer_.size_bytes(); }

 private:
  formats::MemprofWriter writer_;
};

}  // namespace memprof::record
