#include <regex>

#include <gmock/gmock.h>

#include "query/keys/keys.h"
#include "support/command.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

std::vector<std::string> captures(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

std::vector<std::string> command_names() {
  return captures(run_memprof({"--help"}).out, "\n  ([a-z0-9]+) +[A-Z]");
}

TEST(Help, EachCommandsEndsWithExamples) {
  EXPECT_THAT(run_memprof({"--version"}).out, testing::MatchesRegex("memprof [0-9.]+\n"));
  ASSERT_THAT(command_names(), testing::IsSupersetOf({"record", "complete"}));
  for (const std::string& name : command_names()) {
    EXPECT_THAT(run_memprof({name, "--help"}).out,
                ContainsRegex("Examples:(\n  [^\n]*memprof [^\n]*)+\n+$"));
  }
}

TEST(Manual, FormatsCleanlyAndHasEachOptionAndKey) {
  SKIP_WITHOUT_PROGRAM("groff");
  const TempDir folder;
  const Outcome page = run({"groff", "-ww", "-man", "-Tascii", "-P-cbou",
                            folder.write("memprof.1", run_memprof({"manual"}).out)});
  EXPECT_EQ(page.err, "");
  for (const std::string& name : command_names()) {
    EXPECT_THAT(page.out, HasSubstr("\n   memprof " + name));
    for (const auto& option : captures(run_memprof({name, "--help"}).out, "[ ,](--[a-z-]+)")) {
      EXPECT_NE(page.out.find(option), std::string::npos) << option;
    }
  }
  for (const query::Key& key : query::all_keys()) {
    EXPECT_NE(page.out.find("\n       " + std::string(key.name)), std::string::npos) << key.name;
  }
}

/// What an interactive shell makes of each line when Tab is pressed at its end. zsh's zpty module
/// supplies the terminal.
void expect_completions(const std::string& shell, const std::string& setup) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"rep", "report"},
      {"report --hier", "report --hierarchy"},
      {"report --format ht", "report --format html"},
      {"report --sort dcach", "report --sort dcacheline"},
      {"report --sort=object,srcl", "report --sort=object,srcline"},
      {"script --where alloc", "script --where alloc_site="},
      {"report -i rec", "report -i recording.data"},
      {"record -- cat rec", "record -- cat recording.data"},
      {"complete z", "complete zsh"}};
  const TempDir folder;
  folder.write("recording.data", "");
  folder.write("_memprof", run_memprof({"complete", shell.substr(0, shell.find(' '))}).out);
  std::string script = "zmodload zsh/zpty; TERM=dumb zpty shell " + shell + "\n";
  const auto type = [&](const std::string& line) {
    script += "zpty -w shell $'" + line + "'; zpty -r shell seen '*DONE*READY*'\n";
  };
  type("unset HISTFILE; PS1=REA\\\\DY; memprof() { echo \"$*\" >> typed; echo DO\\\\NE; }; " +
       setup + "; echo DO\\\\NE");
  std::string expected;
  for (const auto& [typed, completed] : cases) {
    type("memprof " + typed + "\\t");
    expected += completed + "\n";
  }
  const Outcome outcome = run({"timeout", "60", "zsh", "-fc", script + "cat typed"}, folder.path());
  EXPECT_EQ(outcome.out, expected) << outcome.err;
}

TEST(Completion, Bash) {
  SKIP_WITHOUT_PROGRAM("zsh");
  expect_completions("bash --norc", "source ./_memprof");
}

TEST(Completion, Zsh) {
  SKIP_WITHOUT_PROGRAM("zsh");
  expect_completions("zsh -f", "fpath=($PWD $fpath); autoload compinit; compinit -u -D");
}

}  // namespace
}  // namespace memprof::test
