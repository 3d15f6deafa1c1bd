#pragma once

// Numbers inside sentences.

#include <cstdint>
#include <string>
#include <string_view>

namespace memprof::render {

/// "12.3%"
std::string percent(uint64_t part, uint64_t whole);
/// "+12.3%"
std::string signed_percent(double fraction);
/// "1.26 s" for the unit "ns", and otherwise "12.3 M".
std::string format_cost(double cost, std::string_view unit);
/// "1 block", "1,200 blocks"
std::string counted(uint64_t count, std::string_view noun);

}  // namespace memprof::render
