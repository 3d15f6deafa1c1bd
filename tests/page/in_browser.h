#pragma once

// Chromium is slow to start, so each test takes it through several pages.

#include <optional>

#include <gmock/gmock.h>

#include "page/browser.h"
#include "support/command.h"

namespace memprof::test {

class InBrowser : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_PROGRAM("chromium");
    browser.emplace();
  }
  void TearDown() override {
    if (browser) {
      EXPECT_THAT(browser->problems, testing::IsEmpty());
    }
  }

  void show(const std::string& page) {
    browser->open(folder.write(std::to_string(++page_count) + ".html", page));
    EXPECT_EQ(browser->value("document.images.length"), 0);
  }
  /// The page that a command writes.
  void show_output(const Arguments& arguments) {
    const Outcome outcome = run_memprof(arguments + Arguments{"--format=html"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    show(outcome.out);
  }

  std::vector<std::string> texts(const std::string& selector) { return browser->texts(selector); }
  /// Of the first such element that is shown.
  std::string text(const std::string& selector) {
    const std::vector<std::string> all = texts(selector);
    return all.empty() ? "(no " + selector + " is shown)" : all.front();
  }

  TempDir folder;
  std::optional<Browser> browser;
  int page_count = 0;
};

}  // namespace memprof::test
