#include "terminal/pane.h"

#include <chrono>
#include <filesystem>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/core.h>

namespace memprof::test {

Pane::Pane(const TempDir& folder) : socket_(folder / "tmux") {
  const std::string programs = std::filesystem::path(memprof_path()).parent_path();
  tmux({"new-session", "-d", "-x", "80", "-y", "24", "-c", folder.path(),
        fmt::format("PATH='{}':$PATH PS1='ready$ ' exec bash --norc", programs)});
  wait_for("ready$");
}

Pane::~Pane() {
  tmux({"kill-server"});
}

Outcome Pane::tmux(const Arguments& arguments) const {
  return run(Arguments{"env", "SHELL=/bin/sh", "tmux", "-u", "-f", "/dev/null", "-S", socket_} +
             arguments);
}

std::string Pane::wait_for(std::string_view text) const {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  std::string screen;
  while (std::chrono::steady_clock::now() < deadline) {
    // A screen that is half drawn changes again.
    const std::string earlier = std::exchange(screen, tmux({"capture-pane", "-p"}).out);
    if (screen == earlier && screen.find(text) != std::string::npos) return screen;
    std::this_thread::sleep_for(20ms);
  }
  throw std::runtime_error(fmt::format("the screen never showed '{}':\n{}", text, screen));
}

}  // namespace memprof::test
