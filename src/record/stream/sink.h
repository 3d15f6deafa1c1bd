#pragma once

#include "model/recording.h"

namespace memprof::record {

/// Where the stream's samples go: a file, or a view that shows them as they come. One thread at a
/// time calls it. An exception from it ends the recording.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Takes an instalment of the recording. `news.run` replaces the run that came before; the tasks,
  /// mappings and names add to those that did. The samples are complete, and all that they refer to
  /// has come by now, except for source lines and types, which come with the details.
  virtual void write(const Metadata& news, const Batch& samples) = 0;
  /// Whether to have the details now, as well as at the end. They take long to find.
  virtual bool wants_details() const { return false; }
  /// The source lines, types, traces and so on of all the samples so far. They replace earlier
  /// ones.
  virtual void write_details(const Metadata& details) { write(details, {}); }
  /// Nothing more will come.
  virtual void finish() = 0;
};

}  // namespace memprof::record
