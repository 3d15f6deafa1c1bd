#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "support/paths.h"

namespace memprof::test {

/// A tab of headless Chromium, driven by its DevTools protocol over pipes. Failures throw.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  nlohmann::json call(const std::string& method,
                      const nlohmann::json& parameters = nlohmann::json::object());
  /// Returns once the page has loaded.
  void open(const std::string& path);
  /// The value of a JavaScript expression, or of the promise that it gives.
  nlohmann::json value(const std::string& expression);
  /// Of each element that is shown.
  std::vector<std::string> texts(const std::string& selector);

  /// With the mouse, between two fractions of the first such element's width.
  void drag(const std::string& selector, double from, double to);
  void click(const std::string& selector) { drag(selector, 0.1, 0.1); }
  void press(const std::string& key, bool shift = false);
  void type(const std::string& selector, const std::string& text);
  void resize(int width, int height);

  /// Exceptions, console messages, dialogs, and requests for anything but the page.
  std::vector<std::string> problems;

 private:
  nlohmann::json receive();

  TempDir profile_;
  pid_t pid_ = 0;
  Fd commands_;
  Fd replies_;
  std::string unread_;
  std::string session_;
  std::string url_;
  int last_id_ = 0;
};

}  // namespace memprof::test
