#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::system {

/// "0-3,8". Throws UsageError.
std::vector<uint32_t> parse_cpu_list(std::string_view list);
/// Its inverse, for CPUs in ascending order.
std::string format_cpu_list(const std::vector<uint32_t>& cpus);

}  // namespace memprof::system
