#pragma once

#include <array>
#include <cstdint>

#include "arch/host.h"

namespace memprof::agent::sampling {

/// Notes a mapping that the program has made of `fd`, or (with -1) replaced or removed.
void note_file_mapping(uint64_t start, uint64_t end, int fd);

/// Says which pages can be read without any effect: they are in memory, and no device's.
/// A read may still fault, since the page may be protected or go away.
class SafePages {
 public:
  /// Forgets all answers.
  void begin_run() { ++run_; }

  bool contains(uint64_t address) {
    const uint64_t page = address / arch::page_bytes();
    const uint64_t number = page / kStretchPages;
    Stretch& stretch = stretches_[(number * 0x9e3779b97f4a7c15 >> 32) % stretches_.size()];
    if (stretch.number != number || stretch.run != run_) {
      stretch.number = number;
      stretch.run = run_;
      stretch.questions = 0;
      stretch.answers.fill(kNotAsked);
    }
    const uint8_t& answer = stretch.answers[page % kStretchPages];
    if (answer == kNotAsked) ask(stretch, page % kStretchPages);
    return (answer & 1) != 0;
  }

 private:
  static constexpr uint64_t kStretchPages = 256;
  static constexpr uint8_t kNotAsked = 0x80;

  struct Stretch {
    uint64_t number = 0;
    uint32_t run = 0;
    uint32_t questions = 0;
    std::array<uint8_t, kStretchPages> answers = {};  ///< As mincore gives them.
  };

  static void ask(Stretch& stretch, uint64_t page);

  std::array<Stretch, 256> stretches_;
  uint32_t run_ = 1;
};

}  // namespace memprof::agent::sampling
