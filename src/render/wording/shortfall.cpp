#include "render/wording/shortfall.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/wording/numbers.h"

namespace memprof::render {

std::string shortfall_warning(const query::Shortfall& shortfall) {
  using enum query::Shortfall::Kind;
  constexpr std::string_view kSlower = "sample less often with -F or -c";
  const Event* event = shortfall.event;
  const std::string count = format_count(shortfall.count);
  switch (shortfall.kind) {
    case kRing:
      return fmt::format("{} lost {} of its samples to a full ring; {}{}", event->name,
                         format_percent(shortfall.share),
                         event->source == Source::kSignal ? "" : "enlarge it with -m, or ",
                         kSlower);
    case kHardware:
      return fmt::format(
          "{} lost {} of its samples before they reached the ring; {}{}", event->name,
          format_percent(shortfall.share),
          event->source == Source::kPebs ? "record loads and stores apart with -t, or " : "",
          kSlower);
    case kThrottled:
      return fmt::format("the kernel throttled {} {} times, so samples are missing; {}",
                         event->name, count, kSlower);
    case kGaps:
      return fmt::format(
          "{} stopped {} at a full ring, so stretches of the run have no samples; enlarge it with "
          "-m, or give a larger -c",
          event->name, counted(shortfall.count, "time"));
    case kCollisions:
      return fmt::format(
          "{} dropped samples that collided with the one before, so what follows a slow access is "
          "undercounted; give a larger -c",
          event->name);
    case kSideBand:
      return count +
             " mapping or task records were lost, so some addresses may have no name or a stale "
             "one; enlarge the ring with -m";
    case kHeapEvents:
      break;
  }
  return count +
         " heap events were lost, so blocks in doubt are shown under their mapping; leave a CPU "
         "free for the recorder";
}

}  // namespace memprof::render
