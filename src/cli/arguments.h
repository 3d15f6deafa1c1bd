#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::cli {

/// The options of one command, as plain data: the parser, the help, the manual page and the
/// completions are all made from it.
class Arguments {
 public:
  /// Takes a value. It throws UsageError if the value is bad.
  using Setter = std::function<void(const std::string&)>;

  struct Option {
    std::string names;       ///< "-o,--output", or a word in capitals for an operand.
    std::string value_name;  ///< "FILE"; empty for a flag.
    std::string help;
    Setter set;
    bool repeats = false;
    bool required = false;
    std::vector<std::string> choices;  ///< If there are any, the value is one of them.
  };

  // A returned reference lasts until the next option is added.
  Option& flag(std::string names, std::string help, std::function<void()> set);
  Option& flag(std::string names, std::string help, bool& target);
  Option& value(std::string names, std::string value_name, std::string help, Setter set);
  Option& text(std::string names, std::string value_name, std::string help, std::string& target);
  Option& list(std::string names, std::string value_name, std::string help,
               std::vector<std::string>& target);

  /// `target` is a whole number, or an optional one.
  template <class Target>
  Option& number(std::string names, std::string help, Target& target, uint64_t least,
                 uint64_t most);

  /// The words from the first operand, or from after `--`, are a command for memprof to run.
  void command(std::vector<std::string>& target) { command_ = &target; }

  const std::vector<Option>& options() const { return options_; }
  std::vector<std::string>* command() const { return command_; }

 private:
  std::vector<Option> options_;
  std::vector<std::string>* command_ = nullptr;
};

// These throw UsageError.
uint64_t parse_number(std::string_view text, uint64_t least, uint64_t most);
/// "2.5" or "2.5%", from 0 to `most`, as a fraction.
double parse_percent(std::string_view text, double most = 100);

template <class Target>
Arguments::Option& Arguments::number(std::string names, std::string help, Target& target,
                                     uint64_t least, uint64_t most) {
  return value(std::move(names), "N", std::move(help),
               [&target, least, most](const std::string& text) {
                 const uint64_t parsed = parse_number(text, least, most);
                 if constexpr (requires { typename Target::value_type; }) {
                   target = static_cast<typename Target::value_type>(parsed);
                 } else {
                   target = static_cast<Target>(parsed);
                 }
               });
}

}  // namespace memprof::cli
