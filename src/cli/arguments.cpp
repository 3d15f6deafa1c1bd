#include "cli/arguments.h"

#include <charconv>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace memprof::cli {
namespace {

/// A number that is not negative, and what follows it.
std::optional<std::pair<double, std::string_view>> leading_decimal(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc{} || !(number >= 0)) return std::nullopt;
  return std::pair(number, trim(text.substr(end - text.data())));
}

}  // namespace

Arguments::Option& Arguments::flag(std::string names, std::string help, std::function<void()> set) {
  return value(std::move(names), "", std::move(help),
               [set = std::move(set)](const std::string& /*nothing*/) { set(); });
}

Arguments::Option& Arguments::flag(std::string names, std::string help, bool& target) {
  return flag(std::move(names), std::move(help), [&target] { target = true; });
}

Arguments::Option& Arguments::value(std::string names, std::string value_name, std::string help,
                                    Setter set) {
  return options_.emplace_back(
      Option{std::move(names), std::move(value_name), std::move(help), std::move(set)});
}

Arguments::Option& Arguments::text(std::string names, std::string value_name, std::string help,
                                   std::string& target) {
  return value(std::move(names), std::move(value_name), std::move(help),
               [&target](const std::string& text) { target = text; });
}

Arguments::Option& Arguments::list(std::string names, std::string value_name, std::string help,
                                   std::vector<std::string>& target) {
  Option& option = value(std::move(names), std::move(value_name), std::move(help),
                         [&target](const std::string& text) { target.push_back(text); });
  option.repeats = true;
  return option;
}

uint64_t parse_number(std::string_view text, uint64_t least, uint64_t most) {
  const auto number = parse_unsigned(trim(text));
  if (!number || *number < least || *number > most) {
    fail_usage("'{}' will not do; give a whole number from {} to {}", text, least, most);
  }
  return *number;
}

double parse_percent(std::string_view text, double most) {
  const auto parsed = leading_decimal(text);
  if (!parsed || parsed->first > most || !(parsed->second.empty() || parsed->second == "%")) {
    fail_usage("'{}' will not do; give a percentage from 0 to {}, as in 2.5", text, most);
  }
  return parsed->first / 100;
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

}  // namespace memprof::cli
