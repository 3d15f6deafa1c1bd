#include "page/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"

namespace memprof::test {

using nlohmann::json;

namespace {

/// The ends to read and to write.
std::pair<Fd, Fd> browser_pipe() {
  std::array<int, 2> ends = {};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", errno_text());
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Browser::Browser() {
  auto [their_commands, commands] = browser_pipe();
  auto [replies, their_replies] = browser_pipe();
  commands_ = std::move(commands);
  replies_ = std::move(replies);
  const std::string script = fmt::format(
      "exec chromium --headless --remote-debugging-pipe --disable-gpu --disable-quic "
      "--no-first-run --disable-background-networking --disable-component-update --disable-sync "
      "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1400,1400 --user-data-dir=\"$0\" {} "
      "about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1",
      ::geteuid() == 0 ? "--no-sandbox" : "");
  pid_ = ::fork();
  if (pid_ < 0) fail("cannot start Chromium: {}", errno_text());
  if (pid_ == 0) {
    ::setpgid(0, 0);
    ::dup2(their_commands.get(), STDIN_FILENO);
    ::dup2(their_replies.get(), STDOUT_FILENO);
    ::execlp("sh", "sh", "-c", script.c_str(), profile_.path().c_str(), nullptr);
    ::_exit(127);
  }
  their_replies = Fd();
  const json tab = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
  session_ = call("Target.attachToTarget", {{"targetId", tab}, {"flatten", true}})["sessionId"];
  for (const char* domain : {"Page", "Runtime", "Log", "Network"}) {
    call(std::string(domain) + ".enable");
  }
  call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
}

Browser::~Browser() {
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

json Browser::receive() {
  constexpr int kPatienceMs = 120'000;
  while (unread_.find('\0') == std::string::npos) {
    std::array<char, 1 << 16> bytes = {};
    pollfd wanted = {replies_.get(), POLLIN, 0};
    const bool ready = ::poll(&wanted, 1, kPatienceMs) > 0;
    const ssize_t count = ready ? ::read(replies_.get(), bytes.data(), bytes.size()) : 0;
    if (count <= 0) fail("Chromium does not answer");
    unread_.append(bytes.data(), count);
  }
  const size_t end = unread_.find('\0');
  json message = json::parse(unread_.substr(0, end));
  unread_.erase(0, end + 1);

  const std::string method = message.value("method", "");
  const bool other_request = method == "Network.requestWillBeSent" &&
                             message["params"]["request"]["url"] != url_ &&
                             message["params"]["request"]["url"] != "data:,";
  if (other_request || method == "Runtime.exceptionThrown" || method == "Log.entryAdded" ||
      method == "Runtime.consoleAPICalled" || method == "Page.javascriptDialogOpening") {
    problems.push_back(message.dump());
  }
  return message;
}

json Browser::call(const std::string& method, const json& parameters) {
  json request = {{"id", ++last_id_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) request["sessionId"] = session_;
  write_all(commands_.get(), request.dump() + '\0', "Chromium's pipe");
  json reply = receive();
  while (reply.value("id", 0) != last_id_) reply = receive();
  if (reply.contains("error")) fail("{}: {}", method, reply["error"].dump());
  return reply["result"];
}

void Browser::open(const std::string& path) {
  url_ = "file://" + path;
  call("Page.navigate", {{"url", url_}});
  value(R"(new Promise((done) =>
      document.readyState === "complete" ? done(1) : addEventListener("load", () => done(1))))");
}

json Browser::value(const std::string& expression) {
  json result = call("Runtime.evaluate",
                     {{"expression", expression}, {"returnByValue", true}, {"awaitPromise", true}});
  if (result.contains("exceptionDetails")) fail("{}: {}", expression, result["result"].dump());
  return result["result"]["value"];
}

std::vector<std::string> Browser::texts(const std::string& selector) {
  return value(
      fmt::format("[...document.querySelectorAll({})]"
                  ".filter((e) => e.checkVisibility()).map((e) => e.textContent)",
                  json(selector).dump()));
}

void Browser::drag(const std::string& selector, double from, double to) {
  const json box = value(fmt::format(
      "((e) => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
      "(document.querySelector({}))",
      json(selector).dump()));
  for (const auto& [type, part] :
       {std::pair("mousePressed", from), {"mouseMoved", to}, {"mouseReleased", to}}) {
    call("Input.dispatchMouseEvent",
         {{"type", type},
          {"x", box["x"].get<double>() + part * box["width"].get<double>()},
          {"y", box["y"].get<double>() + box["height"].get<double>() / 2},
          {"button", "left"},
          {"buttons", 1},
          {"clickCount", 1}});
  }
}

void Browser::press(const std::string& key, bool shift) {
  json event = {{"type", "keyDown"}, {"key", key}, {"modifiers", shift ? 8 : 0}};
  // The browser's own handling of these two goes by more than their names.
  if (key == "Tab") event["windowsVirtualKeyCode"] = 9;
  if (key == "Enter") event["text"] = "\r";
  call("Input.dispatchKeyEvent", event);
}

void Browser::type(const std::string& selector, const std::string& text) {
  click(selector);
  call("Input.insertText", {{"text", text}});
}

void Browser::resize(int width, int height) {
  call("Emulation.setDeviceMetricsOverride",
       {{"width", width}, {"height", height}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

}  // namespace memprof::test
