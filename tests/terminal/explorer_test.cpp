// `report --tui` and `top`, in a real pseudo-terminal.

#include <filesystem>

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/made_recording.h"
#include "support/profiles.h"
#include "terminal/pane.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The share and the waiting on the first line that has the text.
std::vector<std::string> figures_beside(const std::string& screen, std::string_view text) {
  for (const std::string_view line : split(screen, '\n')) {
    if (line.find(text) == std::string_view::npos) continue;
    std::vector<std::string_view> words = split(line, ' ');
    std::erase_if(words, std::not_fn(is_plain_text));
    return {words.begin(), words.begin() + std::min<ptrdiff_t>(std::ssize(words), 3)};
  }
  return {};
}

class InTerminal : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_PROGRAM("tmux");
    std::filesystem::copy(source_path("tests/golden/inputs"), folder.path());
    pane_ = std::make_unique<Pane>(folder);
  }

  const Pane& pane() const { return *pane_; }
  std::string after(const Arguments& keys, std::string_view text) const {
    pane().press(keys);
    return pane().wait_for(text);
  }
  std::string open_orders() const {
    return after({"memprof report --tui -i orders.data; echo status $?", "Enter"},
                 "+ Order in load_orders");
  }

  void expect_figures_of_report(const std::string& screen, std::string_view row,
                                const Arguments& options) const {
    const std::vector<std::string> figures =
        figures_beside(run_memprof(Arguments{"report"} + options, folder.path()).out, row);
    ASSERT_FALSE(figures.empty()) << row;
    EXPECT_EQ(figures_beside(screen, row), figures) << screen;
  }

  /// The shell echoes, on the first screen, with a cursor.
  void expect_usual_terminal() const {
    EXPECT_THAT(after({"stty -a | grep -o ' -*icanon'; echo do''ne", "Enter"}, "done"),
                HasSubstr("\n icanon"));
    EXPECT_EQ(pane().tmux({"display", "-p", "#{alternate_on} #{cursor_flag}"}).out, "0 1\n");
  }

  TempDir folder;

 private:
  std::unique_ptr<Pane> pane_;
};

TEST_F(InTerminal, RowsOpenDownToTheSourceWithTheReportsFigures) {
  const std::string screen = open_orders();
  EXPECT_THAT(screen, HasSubstr("Bound by memory latency"));
  expect_figures_of_report(screen, "load_orders", {"-i", "orders.data"});
  expect_figures_of_report(after({"Enter"}, "Fill::volume"), "Fill::volume", {"-i", "orders.data"});
  after({"Down", "Enter"}, "traded_volume");
  EXPECT_THAT(after({"Down", "Enter", "Down", "Enter"}, "q back"), Not(HasSubstr("load_orders")));
  pane().wait_for("add ");
  after({"q", "q"}, "status 0");
  expect_usual_terminal();
}

TEST_F(InTerminal, TheChosenRowHasItsLayoutAndAdvice) {
  open_orders();
  after({"/", "ORDER::FEE", "Enter"}, "Order::fee");
  after({"l"}, "struct Order");
  EXPECT_THAT(after({"a"}, "reorder"), Not(HasSubstr("load_fills")));
  after({"?"}, "Choose a time range");
  after({"q", "q"}, "status 0");
  after({"memprof report --tui -i counters.data", "Enter"}, "+ stats");
  after({"c"}, "False sharing in stats");
}

TEST_F(InTerminal, KeysFiltersAndTimesAreAsOnTheCommandLine) {
  open_orders();
  expect_figures_of_report(after({"t", "0.2,0.9", "Enter"}, "time is from 0.2 s to 0.9 s"),
                           "load_fills", {"-i", "orders.data", "--time", "0.2,0.9"});
  after({"s", "nonsense", "Enter"}, "nonsense'");
  after({"t", "Enter", "s", "sym", "Enter"}, "traded_volume");
  EXPECT_THAT(after({"f", "sym!=exposure", "Enter"}, "Only where sym!=exposure"),
              Not(HasSubstr("  exposure")));
}

TEST_F(InTerminal, FollowsAResizeAndHonoursNoColor) {
  const auto has_colour = [&] {
    return pane().tmux({"capture-pane", "-p", "-e"}).out.find("[36m") != std::string::npos;
  };
  open_orders();
  after({"Enter"}, "Fill::volume");
  EXPECT_TRUE(has_colour());
  after({"q", "NO_COLOR=1 memprof report --tui -i orders.data", "Enter"}, "+ Fill in load_fills");
  after({"Enter"}, "Fill::volume");
  EXPECT_FALSE(has_colour());
  pane().tmux({"resize-window", "-x", "12", "-y", "3"});
  pane().wait_for("? help,\n");
  pane().tmux({"resize-window", "-x", "120", "-y", "40"});
  const std::string screen = pane().wait_for("Fill::volume");
  EXPECT_EQ(std::ranges::count(screen, '\n'), 40);
  EXPECT_THAT(std::string(split(screen, '\n').back()), HasSubstr("q quit"));
}

TEST_F(InTerminal, NamesStayText) {
  MadeRecording made;
  made.map(1, 0x1000, 0x2000, "/data/\x1b[2Jwiped\n");
  made.samples.assign(50,
                      {.pid = 1, .tid = 1, .flags = kHasAddress, .addr = 0x1000, .period = 1000});
  made.save(folder / "memprof.data");
  EXPECT_THAT(after({"memprof report --tui", "Enter"}, "wiped"), HasSubstr(R"(\x1b[2Jwiped)"));
}

TEST_F(InTerminal, SharedMemoryHasAPlainName) {
  MadeRecording made;
  made.map(1, 0x1000, 0x2000, "/dev/zero (deleted)");
  made.samples.assign(50,
                      {.pid = 1, .tid = 1, .flags = kHasAddress, .addr = 0x1000, .period = 1000});
  made.save(folder / "memprof.data");
  EXPECT_THAT(after({"memprof report --tui", "Enter"}, "[shared memory]"), Not(HasSubstr("zero")));
}

TEST_F(InTerminal, ASignalGivesTheTerminalBack) {
  for (const std::string name : {"TERM", "ABRT"}) {
    after({"clear; sh -c 'echo $$ >pid; exec memprof report --tui -i orders.data'; echo status $?",
           "Enter"},
          "+ Order in load_orders");
    run_shell("kill -" + name + " $(cat pid)", folder.path());
    pane().wait_for("status ");
    expect_usual_terminal();
  }
}

TEST_F(InTerminal, LiveTopWatchesAServiceAndSavesIt) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_TIMER();
  after({workload_path("prefork_server") +
             " & sleep 0.5; clear; memprof top --source timer -p $!; echo status $?; kill %1",
         "Enter"},
        "+ counts");
  after({"p"}, "(paused)");
  after({"w", "Enter"}, "Saved as memprof.data");
  after({"q"}, "status 0");
  expect_usual_terminal();
  EXPECT_EQ(report_table(folder, "pid").rows.size(), 2);
  EXPECT_GT(report_table(folder, "variable").share("variable", "counts"), 0.3);
}

TEST_F(InTerminal, LiveTopKeepsACommandsOutputForTheEnd) {
  SKIP_UNLESS_X86_64();
  folder.write("app", "echo noise; while [ ! -e stop ]; do :; done; exit 5");
  EXPECT_THAT(after({"memprof top -- sh app; echo status $?", "Enter"}, "% "),
              Not(HasSubstr("noise")));
  folder.write("stop", "");
  pane().wait_for("status 5");
  EXPECT_THAT(pane().tmux({"capture-pane", "-p", "-S", "-"}).out, HasSubstr("noise"));
}

TEST(WithoutTerminal, BothViewsNameTheRemedy) {
  for (const Arguments& command : {Arguments{"report", "--tui"}, {"top", "--", "true"}}) {
    EXPECT_THAT(run_memprof(command).err, HasSubstr("not a terminal; use memprof report"));
  }
}

}  // namespace
}  // namespace memprof::test
