#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace memprof {

/// `text` without white space at either end.
std::string_view trim(std::string_view text);
/// The trimmed, non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
/// With its ASCII letters in capitals.
std::string upper_case(std::string_view text);

/// What follows the last slash.
std::string_view base_name(std::string_view path);
/// All of `text` as a number in `base`. In bases 10 and 16 a leading 0x means hexadecimal.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);
/// A number that is not negative, and what follows it.
std::optional<std::pair<double, std::string_view>> leading_decimal(std::string_view text);
/// "1.5s", "200ms" or "2m"; a bare number is of `bare_unit_ns`. Throws UsageError.
uint64_t parse_duration_ns(std::string_view text, uint64_t bare_unit_ns);
/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest_word(std::string_view word,
                                             std::span<const std::string_view> candidates);

/// Whether it is all printable ASCII, so that each byte takes one column.
bool is_plain_text(std::string_view text);
/// Valid UTF-8 that cannot command a terminal: control characters, text direction overrides and
/// stray bytes are written as \xNN.
std::string printable(std::string_view text);

std::string format_fixed(double number, int decimals);  ///< 12.30
std::string format_count(uint64_t count);               ///< 12,345
std::string format_quantity(double number);             ///< 12.3 M
std::string format_bytes(uint64_t bytes);               ///< 1.5 MiB
std::string format_duration(double time_ns);            ///< 12.3 ms
std::string format_percent(double share);               ///< 12.3%
std::string format_address(uint64_t address);           ///< 0x7f00c0de

}  // namespace memprof
