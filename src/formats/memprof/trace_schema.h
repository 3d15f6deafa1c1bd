#pragma once

#include <vector>

#include "formats/memprof/message.h"
#include "model/access_trace.h"

namespace memprof::formats {

struct TraceList {
  std::vector<AccessTrace> traces;
};

template <>
inline constexpr auto kSchema<AccessTrace> =
    std::tuple(field(1, &AccessTrace::pid), field(2, &AccessTrace::ip),
               field(3, &AccessTrace::size_class), field(4, &AccessTrace::executions),
               field(5, &AccessTrace::new_lines), field(6, &AccessTrace::repeats),
               field(7, &AccessTrace::steps), field(8, &AccessTrace::core_cycles),
               field(9, &AccessTrace::mispredictions), field(10, &AccessTrace::loop_lines),
               field(11, &AccessTrace::hops), field(12, &AccessTrace::strided),
               field(13, &AccessTrace::stride), field(14, &AccessTrace::stall_cycles));

template <>
inline constexpr auto kSchema<TraceList> = std::tuple(field(1, &TraceList::traces));

}  // namespace memprof::formats
