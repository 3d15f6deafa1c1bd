#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/process.h"

namespace memprof::system {

/// How much of each of a process's mappings is resident, and on huge pages. The kernel walks all of
/// its page tables for this, which holds up its calls to mmap.
std::vector<HugeRange> read_huge_ranges(pid_t pid);
/// From the text of an `smaps` file.
std::vector<HugeRange> parse_huge_ranges(std::string_view smaps, uint32_t pid);

}  // namespace memprof::system
