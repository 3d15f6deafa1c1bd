#include "base/progress.h"

#include <chrono>
#include <mutex>
#include <vector>

#include <gmock/gmock.h>

namespace memprof {
namespace {

std::mutex shown_mutex;
std::vector<std::string> shown_lines;

std::vector<std::string> lines_shown() {
  const std::scoped_lock lock(shown_mutex);
  return shown_lines;
}

TEST(Progress, AppearsAfterASecondAndIsWipedAtTheEnd) {
  Progress::set_display([](std::string_view line) {
    const std::scoped_lock lock(shown_mutex);
    shown_lines.emplace_back(line);
  });
  const auto start = std::chrono::steady_clock::now();
  {
    Progress progress("reading", 4);
    progress.step();
    while (lines_shown().size() < 2) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(1));
  }
  Progress::set_display(nullptr);
  EXPECT_THAT(lines_shown(), testing::Contains("reading: 25%"));
  EXPECT_EQ(lines_shown().back(), "");
}

}  // namespace
}  // namespace memprof
