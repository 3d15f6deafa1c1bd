#pragma once

#include "support/made_recording.h"

namespace memprof::test {

/// Text that a browser would run.
inline constexpr std::string_view kMarkupName = "</script><img src=x onerror=alert(1)>";
/// Text that a spreadsheet would run, and that would break a folded stack or a CSV row.
inline constexpr std::string_view kFormulaName = "=cmd|'a;b',\"c\"\n1";

/// A run of 64 ms, with a sample that costs 1 us every 0.1 ms:
///
///      0 to 24 ms  "orders", Order::price, swept upwards, 100 ns; book.cpp:10 in match
///     24 to 32 ms  "orders", Order::id, at its start, 4 ns; book.cpp:20 in match
///     32 to 52 ms  the global kMarkupName, from the function kMarkupName
///     52 to 60 ms  the global kFormulaName
///     60 to 64 ms  no access
MadeRecording shop_recording(const std::string& host = "shop-1");

}  // namespace memprof::test
