#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <locale>
#include <numeric>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/utf8.h"

namespace memprof {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (std::tolower(letter) == std::tolower(to[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

bool commands_a_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

/// `suffix` has at most 8 bytes.
std::string fixed_with_suffix(double number, int decimals, std::string_view suffix) {
  // Whole numbers print several times faster, and a table may have millions of these.
  double scaled_up = number;
  for (int i = 0; i < decimals; ++i) scaled_up *= 10;
  if (!(scaled_up >= 0 && scaled_up < 1e15 && decimals < 15)) {
    return fmt::format("{:.{}f}{}", number, decimals, suffix);
  }
  std::array<char, 32> text = {};
  char* first = text.end();
  for (size_t i = suffix.size(); i-- > 0;) *--first = suffix[i];
  auto rest = static_cast<uint64_t>(std::llrint(scaled_up));
  for (int digits = 0; rest != 0 || digits <= decimals; ++digits, rest /= 10) {
    if (digits == decimals && digits != 0) *--first = '.';
    *--first = static_cast<char>('0' + rest % 10);
  }
  return {first, text.end()};
}

/// Three significant digits in the largest unit that leaves at least one before the point.
std::string scaled(double value, double step, std::span<const std::string_view> suffixes) {
  size_t unit = 0;
  for (; unit + 1 < suffixes.size() && std::abs(value) >= step; ++unit) value /= step;
  const double size = std::abs(value);
  const bool is_whole = unit == 0 && (size >= 10 || size == std::round(size));
  const int decimals = is_whole || size >= 100 ? 0 : size >= 10 ? 1 : 2;
  return fixed_with_suffix(value, decimals, suffixes[unit]);
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (const auto piece = trim(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string upper_case(std::string_view text) {
  std::string capitals(text);
  for (char& letter : capitals) letter = std::toupper(letter, std::locale::classic());
  return capitals;
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::optional<uint64_t> parse_unsigned(std::string_view text, int base) {
  if ((base == 10 || base == 16) && (text.starts_with("0x") || text.starts_with("0X"))) {
    text.remove_prefix(2);
    base = 16;
  }
  uint64_t value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (status != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::pair<double, std::string_view>> leading_decimal(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc{} || !(number >= 0)) return std::nullopt;
  return std::pair(number, trim(text.substr(end - text.data())));
}

uint64_t parse_duration_ns(std::string_view text, uint64_t bare_unit_ns) {
  constexpr double kLongestNs = 1e18;
  if (const auto parsed = leading_decimal(text)) {
    const std::initializer_list<std::pair<std::string_view, uint64_t>> units = {
        {"", bare_unit_ns}, {"ms", kMillisecondNs}, {"s", kSecondNs}, {"m", 60 * kSecondNs}};
    for (const auto& [suffix, unit_ns] : units) {
      const double time_ns = parsed->first * static_cast<double>(unit_ns);
      if (parsed->second == suffix && time_ns < kLongestNs) return static_cast<uint64_t>(time_ns);
    }
  }
  fail_usage("'{}' is not a length of time; write it as in 500ms, 1.5s or 2m", text);
}

std::optional<std::string_view> nearest_word(std::string_view word,
                                             std::span<const std::string_view> candidates) {
  std::optional<std::string_view> nearest;
  size_t best = std::max<size_t>(2, word.size() / 2) + 1;
  for (const std::string_view candidate : candidates) {
    if (const size_t distance = edit_distance(word, candidate); distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

bool is_plain_text(std::string_view text) {
  // Eight bytes at a time: a top bit shows if one is below ' ', or above '~'.
  constexpr uint64_t kEach = 0x0101010101010101;
  uint64_t strays = 0;
  for (; text.size() >= sizeof(uint64_t); text.remove_prefix(sizeof(uint64_t))) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof word);
    strays |= (word - kEach * ' ') | (word + kEach) | word;
  }
  return (strays & kEach * 0x80) == 0 &&
         std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

std::string printable(std::string_view text) {
  if (is_plain_text(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    const std::string_view bytes = text.substr(0, glyph.bytes);
    if (glyph.valid && !commands_a_terminal(glyph.code)) {
      out += bytes;
    } else {
      for (const char byte : bytes) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
    text.remove_prefix(glyph.bytes);
  }
  return out;
}

std::string format_fixed(double number, int decimals) {
  return fixed_with_suffix(number, decimals, "");
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_quantity(double number) {
  constexpr std::array<std::string_view, 6> kUnits = {"", " k", " M", " G", " T", " P"};
  return scaled(number, 1000, kUnits);
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kUnits = {" B", " KiB", " MiB", " GiB", " TiB"};
  return scaled(static_cast<double>(bytes), 1024, kUnits);
}

std::string format_duration(double time_ns) {
  constexpr std::array<std::string_view, 4> kUnits = {" ns", " us", " ms", " s"};
  return scaled(time_ns, 1000, kUnits);
}

std::string format_percent(double share) {
  return fixed_with_suffix(100 * share, 1, "%");
}

std::string format_address(uint64_t address) {
  std::array<char, 18> digits = {'0', 'x'};
  return {digits.data(), std::to_chars(digits.begin() + 2, digits.end(), address, 16).ptr};
}

}  // namespace memprof
