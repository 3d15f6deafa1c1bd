#include "render/wording/numbers.h"

#include <fmt/core.h>

#include "base/share.h"
#include "base/text.h"

namespace memprof::render {

std::string percent(uint64_t part, uint64_t whole) {
  return format_percent(share_of(part, whole));
}

std::string signed_percent(double fraction) {
  return fmt::format("{:+.1f}%", 100 * fraction);
}

std::string format_cost(double cost, std::string_view unit) {
  return unit == "ns" ? format_duration(cost) : format_quantity(cost);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace memprof::render
