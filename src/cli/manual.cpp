// The manual page, made from the commands and keys themselves.

#include <fmt/format.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "query/keys/keys.h"

namespace memprof::cli {
namespace {

constexpr std::string_view kManualOpening = R"(.TH MEMPROF 1 "" "memprof )" MEMPROF_VERSION R"("
.nh
.ad l
.SH NAME
memprof \- say which data a program waits for
.SH SYNOPSIS
.B memprof
.I command
.RI [ options ]
.SH DESCRIPTION
.B memprof
samples the memory accesses of a program, and gives their cost by object, field and source line.
It uses PEBS, IBS or SPE where the machine has them, and a timer elsewhere.
Commands that read a recording take memprof.data or perf.data.
Each command takes
.BR \-\-help ,
and
.B memprof \-\-version
prints the version.
.SH COMMANDS
)";

constexpr std::string_view kManualClosing = R"(.SH EXIT STATUS
0 for success, 1 for an error, 2 for a bad command line, 3 for a regression, and 4 for too little
evidence to judge.
.B record
returns the status of its program, or 128 plus the signal that ended it;
125 for its own failure, and 126 or 127 if the program cannot start.
.SH ENVIRONMENT
.TP
.B MEMPROF_THREADS
How many threads read a recording.
The default is one for each CPU.
.TP
.B COLUMNS
The width of text that does not go to a terminal.
.TP
.B NO_COLOR
Turns colour off.
.SH SEE ALSO
.BR perf\-mem (1),
.BR perf\-c2c (1),
and the pages installed under share/doc/memprof.
)";

/// Text that roff shows as it is, and that can be pasted into a shell.
std::string roff(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (letter == '.' && (out.empty() || out.back() == '\n')) out += "\\&";
    switch (letter) {
      case '\\':
        out += "\\e";
        break;
      case '-':
        out += "\\-";
        break;
      case '\'':
        out += "\\(aq";
        break;
      default:
        out += letter;
    }
  }
  return out;
}

std::string roff_entry(std::string_view term, std::string_view value, std::string_view help) {
  return fmt::format(".TP\n\\fB{}\\fP{}\n{}.\n", roff(term),
                     value.empty() ? "" : fmt::format(" \\fI{}\\fP", roff(value)), roff(help));
}

std::string roff_command(const Command& command) {
  Arguments arguments;
  command.define(arguments);
  std::string operands;
  std::string options;
  for (const Arguments::Option& option : arguments.options()) {
    std::string value = option.value_name;
    if (!option.choices.empty()) value = fmt::format("{}", fmt::join(option.choices, "|"));
    if (!option.names.starts_with('-')) {
      operands += option.required ? " " + option.names : " [" + option.names + "]";
      if (option.choices.empty()) value.clear();
    }
    options += roff_entry(fmt::format("{}", fmt::join(split(option.names, ','), ", ")), value,
                          option.help);
  }
  if (arguments.command() != nullptr) operands += " [-- COMMAND...]";
  std::string text = fmt::format(".SS \"memprof {}{}\"\n{}.\n{}", command.name, roff(operands),
                                 roff(command.summary), options);
  // The keys have a section of their own.
  std::string details = command.details != nullptr ? command.details() : "";
  if (const size_t at = details.find(describe_keys()); at != std::string::npos) {
    details.erase(at, describe_keys().size());
  }
  if (!trim(details).empty()) text += fmt::format(".PP\n.nf\n{}\n.fi\n", roff(trim(details)));
  return text + fmt::format(".PP\n.RS\n.EX\n{}\n.EE\n.RE\n",
                            roff(fmt::format("{}", fmt::join(command.examples, "\n"))));
}

int print_manual() {
  Output output("");
  output.write(kManualOpening);
  for (const Command& command : commands()) output.write(roff_command(command));
  output.write(".SH KEYS\nFor\n.B \\-\\-sort\nand\n.BR \\-\\-where .\n");
  for (const query::Key& key : query::all_keys()) {
    output.write(roff_entry(key.name, "", key.help));
  }
  output.write(kManualClosing);
  output.finish();
  return kSuccess;
}

const Registration manual_command({
    .name = "manual",
    .position = 200,
    .summary = "Print the manual page, in roff",
    .examples = {"memprof manual | man -l -"},
    .define = [](Arguments& /*arguments*/) { return Command::Action(print_manual); },
});

}  // namespace
}  // namespace memprof::cli
