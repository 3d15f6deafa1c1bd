#include "cli/arguments.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace memprof::cli {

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

}  // namespace memprof::cli
