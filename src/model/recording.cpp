#include "model/recording.h"

namespace memprof {

Source Run::source() const {
  for (const Event& event : events) {
    if (event.role == Event::Role::kCost && event.source != Source::kOther) return event.source;
  }
  return Source::kOther;
}

Losses Run::losses() const {
  Losses sum;
  for (const Event& event : events) {
    if (event.role == Event::Role::kCost) sum += event.lost;
  }
  return sum;
}

}  // namespace memprof
