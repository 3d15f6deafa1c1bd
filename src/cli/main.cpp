#include <algorithm>
#include <new>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "system/program.h"
#include "system/stack.h"

namespace memprof::cli {
namespace {

using Words = std::vector<std::string>;

int print(const std::string& text) {
  Output output("");
  output.write(text);
  output.finish();
  return kSuccess;
}

std::string general_help() {
  std::string help =
      "memprof says which data a program waits for.\n\nUsage: memprof COMMAND "
      "[OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands()) {
    help += fmt::format("  {:<10}{}\n", command.name, command.summary);
  }
  return help +
         "\nOptions:\n  -h,--help Show this help, or after a command its own\n"
         "  --version Show the version\n\n"
         "Examples:\n  memprof record -- ./app\n  memprof report\n"
         "  memprof report --sort=dso_daddr,weight\n";
}

const Command& command_named(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  if (const auto nearest = nearest_word(name, names)) {
    fail_usage("unknown command '{}'; did you mean '{}'?", name, *nearest);
  }
  fail_usage("unknown command '{}'; memprof --help lists them", name);
}

void add_option(CLI::App& app, const Arguments::Option& option) {
  const auto set = [&option](const std::string& value) {
    const Words& choices = option.choices;
    try {
      if (!choices.empty() && std::ranges::find(choices, value) == choices.end()) {
        fail_usage("'{}' will not do; choose from {}", value, CLI::detail::join(choices, ", "));
      }
      option.set(value);
    } catch (const UsageError& error) {
      fail_usage("{}: {}", split(option.names, ',').back(), error.what());
    }
  };
  if (option.value_name.empty()) {
    app.add_flag_callback(option.names, [set] { set(""); }, option.help);
    return;
  }
  const auto set_all = [set](const CLI::results_t& values) {
    std::ranges::for_each(values, set);
    return true;
  };
  app.add_option(option.names, set_all, option.help)
      ->type_name(option.choices.empty() ? option.value_name
                                         : CLI::detail::join(option.choices, "|"))
      ->required(option.required)
      ->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                           : CLI::MultiOptionPolicy::TakeLast);
}

[[noreturn]] void reject_word(const CLI::App& app, const std::string& word) {
  Words options;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
  }
  const std::vector<std::string_view> names(options.begin(), options.end());
  const auto nearest = nearest_word(std::string_view(word).substr(0, word.find('=')), names);
  if (word.starts_with("--") && nearest) {
    fail_usage("unknown option '{}'; did you mean '{}'?", word, *nearest);
  }
  const bool file = !word.starts_with('-') && app.get_option_no_throw("-i") != nullptr;
  fail_usage("unexpected '{}'; {}see {} --help", word, file ? "name a recording with -i, or " : "",
             app.get_name());
}

int run_command(const Command& command, Words words) {
  Arguments arguments;
  const Command::Action action = command.define(arguments);
  CLI::App app(std::string(command.summary), fmt::format("memprof {}", command.name));
  for (const Arguments::Option& option : arguments.options()) add_option(app, option);
  std::string footer = command.details != nullptr ? command.details() + "\n" : "";
  footer += "Examples:";
  for (const std::string_view example : command.examples) footer.append("\n  ").append(example);
  app.footer(footer)->allow_extras()->prefix_command(arguments.command() != nullptr);

  const auto dashes = arguments.command() != nullptr ? std::ranges::find(words, "--") : words.end();
  const Words after_dashes(dashes, words.end());
  try {
    app.parse(Words(std::make_reverse_iterator(dashes), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::string help = app.help();
    if (arguments.command() != nullptr) help.insert(help.find("[OPTIONS]") + 9, " [-- COMMAND...]");
    return print(help);
  } catch (const CLI::ParseError& error) {
    fail_usage("{}; see {} --help", error.what(), app.get_name());
  }
  Words rest = app.remaining();
  if (!rest.empty() && (arguments.command() == nullptr || rest.front().starts_with('-'))) {
    reject_word(app, rest.front());
  }
  // After a command's first word, two dashes are that command's own.
  if (!after_dashes.empty()) {
    rest.insert(rest.end(), after_dashes.begin() + (rest.empty() ? 1 : 0), after_dashes.end());
  }
  if (arguments.command() != nullptr) *arguments.command() = std::move(rest);
  return action();
}

int run(Words words) {
  int failure_status = kFailure;
  try {
    if (words.size() > 1 && words[0] == "help") words = {words[1], "--help"};
    if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
      print(general_help());
      return words.empty() ? kUsage : kSuccess;
    }
    if (words[0] == "--version") return print("memprof " MEMPROF_VERSION "\n");
    const Command& command = command_named(words[0]);
    failure_status = command.failure_status;
    return run_command(command, {words.begin() + 1, words.end()});
  } catch (const UsageError& error) {
    say(error.what());
    return kUsage;
  } catch (const system::StartError& error) {
    say(error.what());
    return failure_status == kRecorderFailure ? error.status : failure_status;
  } catch (const std::bad_alloc&) {
    say("out of memory; use fewer keys or --where, or raise the memory limit");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return failure_status;
}

}  // namespace
}  // namespace memprof::cli

int main(int argc, char** argv) {
  int status = 0;
  memprof::system::run_with_full_stack(
      [&] { status = memprof::cli::run({argv + 1, argv + argc}); });
  memprof::system::end_if_interrupted();
  return status;
}
