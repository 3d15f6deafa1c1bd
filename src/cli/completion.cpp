// Shell completions, made from the commands and keys themselves.

#include <memory>

#include <fmt/format.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "query/keys/keys.h"

namespace memprof::cli {
namespace {

/// What to offer as an option's value.
enum class Offer : uint8_t { kNothing, kChoices, kKeyList, kCondition, kFolder, kFile };

Offer offer_for(const Arguments::Option& option) {
  if (!option.choices.empty()) return Offer::kChoices;
  if (option.value_name == "KEYS") return Offer::kKeyList;
  if (option.value_name == "KEY=VALUE") return Offer::kCondition;
  if (option.value_name == "DIR") return Offer::kFolder;
  return option.value_name == "FILE" ? Offer::kFile : Offer::kNothing;
}

Arguments arguments_of(const Command& command) {
  Arguments arguments;
  command.define(arguments);
  return arguments;
}

// Readline breaks words at '=', so --sort=sym arrives as three. With no reply, it offers files.
constexpr std::string_view kBashFunctions = R"sh(
_memprof_offer() {
  mapfile -t COMPREPLY < <(compgen "$@")
  compopt +o default 2>/dev/null
}

_memprof_key_list() {
  _memprof_offer -P "${1%"${1##*,}"}" -W "$(_memprof_keys)" -- "${1##*,}"
  compopt -o nospace 2>/dev/null
}

_memprof_condition() {
  _memprof_offer -S = -W "$(_memprof_keys)" -- "$1"
  compopt -o nospace 2>/dev/null
}

_memprof() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} i
  COMPREPLY=()
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  for ((i = 2; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 == COMP_CWORD)) && [[ $word != */* ]] && _memprof_offer -c -- "$word"
    return 0
  done
  _memprof_word "${COMP_WORDS[COMP_CWORD > 1]}" "$before" "$word"
  return 0
}

complete -o default -F _memprof memprof
)sh";

std::string bash_offer(const Arguments::Option& option) {
  switch (offer_for(option)) {
    case Offer::kChoices:
      return fmt::format(R"(_memprof_offer -W '{}' -- "$3")", fmt::join(option.choices, " "));
    case Offer::kKeyList:
      return R"(_memprof_key_list "$3")";
    case Offer::kCondition:
      return R"(_memprof_condition "$3")";
    case Offer::kFolder:
      return "compopt +o default -o dirnames 2>/dev/null";
    case Offer::kFile:
      return ":";
    case Offer::kNothing:
      break;
  }
  return "compopt +o default 2>/dev/null";
}

/// The branches of a `case` on "COMMAND WORD-BEFORE WORD".
std::string bash_cases(const Command& command) {
  const Arguments arguments = arguments_of(command);
  std::string cases;
  std::string names = "--help";
  std::string operand = ":";
  for (const Arguments::Option& option : arguments.options()) {
    if (!option.names.starts_with('-')) {
      operand = bash_offer(option);
      continue;
    }
    for (const std::string_view name : split(option.names, ',')) {
      names.append(" ").append(name);
      if (option.value_name.empty()) continue;
      cases += fmt::format("    '{} {} '*) {} ;;\n", command.name, name, bash_offer(option));
    }
  }
  return cases + fmt::format(R"(    '{0} '*' -'*) _memprof_offer -W '{1}' -- "$3" ;;)"
                             "\n    '{0} '*) {2} ;;\n",
                             command.name, names, operand);
}

std::string bash_completion() {
  std::vector<std::string_view> keys;
  for (const query::Key& key : query::all_keys()) keys.push_back(key.name);
  std::string cases;
  std::string names = "--help --version";
  for (const Command& command : commands()) {
    cases += bash_cases(command);
    names.append(" ").append(command.name);
  }
  return fmt::format(R"(# bash completion for memprof

_memprof_keys() {{
  echo {}
}}

_memprof_word() {{
  case "$1 $2 $3" in
{}    *) _memprof_offer -W '{}' -- "$3" ;;
  esac
}}
{})",
                     fmt::join(keys, " "), cases, names, kBashFunctions);
}

/// For within single quotes and a specification's brackets.
std::string zsh_text(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (std::string_view("[]:\\").find(letter) != std::string_view::npos) out += '\\';
    out += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return out;
}

std::string zsh_offer(const Arguments::Option& option) {
  switch (offer_for(option)) {
    case Offer::kChoices:
      return fmt::format("({})", fmt::join(option.choices, " "));
    case Offer::kKeyList:
      return "_sequence _memprof_keys";
    case Offer::kCondition:
      return "_memprof_keys -S =";
    case Offer::kFolder:
      return "_files -/";
    case Offer::kFile:
      return "_files";
    case Offer::kNothing:
      break;
  }
  return " ";
}

std::string zsh_case(const Command& command) {
  const Arguments arguments = arguments_of(command);
  std::vector<std::string> specs = {"--help[Show help]"};
  for (const Arguments::Option& option : arguments.options()) {
    const bool is_flag = option.value_name.empty();
    const std::string value =
        is_flag ? "" : fmt::format(":{}:{}", zsh_text(option.value_name), zsh_offer(option));
    if (!option.names.starts_with('-')) {
      specs.push_back(value);
      continue;
    }
    for (const std::string_view name : split(option.names, ',')) {
      const std::string_view joint = name.starts_with("--") ? "=" : "+";
      specs.push_back(fmt::format("{}{}{}[{}]{}", option.repeats ? "*" : "", name,
                                  is_flag ? "" : joint, zsh_text(option.help), value));
    }
  }
  if (arguments.command() != nullptr) specs.emplace_back("*:::command:_normal");
  return fmt::format("  {}) _arguments -S \\\n    '{}' ;;\n", command.name,
                     fmt::join(specs, "' \\\n    '"));
}

std::string zsh_completion() {
  std::string keys;
  for (const query::Key& key : query::all_keys()) {
    keys += fmt::format("\n    {}", key.name);
  }
  std::string summaries;
  std::string cases;
  for (const Command& command : commands()) {
    summaries += fmt::format("\n    '{}:{}'", command.name, zsh_text(command.summary));
    cases += zsh_case(command);
  }
  return fmt::format(R"(#compdef memprof

_memprof_keys() {{
  local -a keys=({}
  )
  compadd "$@" -a keys
}}

if ((CURRENT == 2)); then
  local -a summaries=({}
  )
  _describe command summaries
  return
fi
shift words
((--CURRENT))
case $words[1] in
{}esac
)",
                     keys, summaries, cases);
}

Command::Action define_completion(Arguments& arguments) {
  const auto shell = std::make_shared<std::string>();
  Arguments::Option& operand =
      arguments.text("SHELL", "SHELL", "The shell to complete for", *shell);
  operand.choices = {"bash", "zsh"};
  operand.required = true;
  return [shell] {
    Output output("");
    output.write(*shell == "bash" ? bash_completion() : zsh_completion());
    output.finish();
    return kSuccess;
  };
}

const Registration completion_command({
    .name = "complete",
    .position = 210,
    .summary = "Print the completions for a shell",
    .examples = {"source <(memprof complete bash)", "memprof complete zsh > ~/.zfunc/_memprof"},
    .define = define_completion,
});

}  // namespace
}  // namespace memprof::cli
