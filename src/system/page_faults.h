#pragma once

#include <cstddef>
#include <cstdint>

namespace memprof::system {

/// The CPU time that a fresh anonymous page costs on this machine: the fault, clearing the page,
/// and unmapping it again. `size_bytes` is that of a small or a huge page. It takes a few
/// milliseconds, and gives 0 if no memory can be mapped.
uint64_t measure_page_cost_ns(size_t size_bytes);

}  // namespace memprof::system
