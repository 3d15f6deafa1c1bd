#include "terminal/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/progress.h"
#include "base/utf8.h"

// Its macros have names such as `move` and `erase`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace memprof::terminal {
namespace {

using render::Ink;

constexpr auto kCrashSignals = std::to_array({SIGSEGV, SIGABRT, SIGFPE, SIGILL});
constexpr int kControlC = 3;
constexpr int kControlL = 12;
constexpr int kControlZ = 26;

/// All that a signal handler needs to give the terminal back.
struct {
  int fd = -1;
  termios modes = {};
  std::string commands;
} last_resort;

void restore_and_crash(int number) {
  ::tcsetattr(last_resort.fd, TCSANOW, &last_resort.modes);
  [[maybe_unused]] const ssize_t ignored =
      ::write(last_resort.fd, last_resort.commands.data(), last_resort.commands.size());
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(::raise(number));
}

void prepare_for_crashes() {
  for (const char* capability : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
    const char* command = ::tigetstr(capability);
    if (command != nullptr) last_resort.commands += command;
  }
  sigset_t crashes;
  sigemptyset(&crashes);
  for (const int number : kCrashSignals) {
    static_cast<void>(std::signal(number, restore_and_crash));
    sigaddset(&crashes, number);
  }
  ::pthread_sigmask(SIG_UNBLOCK, &crashes, nullptr);
}

std::wstring wide_text(std::string_view text, size_t columns) {
  std::wstring wide;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    if (glyph.columns > columns) break;
    columns -= glyph.columns;
    wide += static_cast<wchar_t>(glyph.code);
    text.remove_prefix(glyph.bytes);
  }
  return wide.append(columns, L' ');
}

std::optional<Keystroke> keystroke_of(int code) {
  using enum Keystroke::Kind;
  constexpr auto kNamedKeys =
      std::to_array<std::pair<int, Keystroke::Kind>>({{KEY_UP, kUp},
                                                      {KEY_DOWN, kDown},
                                                      {KEY_LEFT, kLeft},
                                                      {KEY_RIGHT, kRight},
                                                      {KEY_PPAGE, kPageUp},
                                                      {KEY_NPAGE, kPageDown},
                                                      {KEY_HOME, kHome},
                                                      {KEY_END, kEnd},
                                                      {KEY_ENTER, kEnter},
                                                      {'\n', kEnter},
                                                      {'\r', kEnter},
                                                      {'\x1b', kEscape},
                                                      {KEY_BACKSPACE, kErase},
                                                      {'\b', kErase},
                                                      {'\x7f', kErase},
                                                      {kControlC, kInterrupt}});
  for (const auto& [known, kind] : kNamedKeys) {
    if (code == known) return Keystroke{kind};
  }
  return code >= ' ' && code <= UINT8_MAX ? std::optional(Keystroke{kByte, static_cast<char>(code)})
                                          : std::nullopt;
}

}  // namespace

void require_terminal() {
  const char* kind = std::getenv("TERM");
  if (::isatty(STDOUT_FILENO) == 0)
    fail_usage(
        "standard output is not a terminal; use memprof report, without --tui, in a pipe or a "
        "script");
  if (kind == nullptr || *kind == 0 || kind == std::string_view("dumb")) {
    fail_usage("this terminal cannot show a full screen; set TERM, as in TERM=xterm");
  }
}

// Standard input may be a recording, so keys are read from the terminal that is written to.
Screen::Screen()
    : terminal_(
          std::fopen(::ttyname(STDOUT_FILENO) != nullptr ? ::ttyname(STDOUT_FILENO) : "", "r+e")) {
  if (terminal_ == nullptr) terminal_ = std::fopen("/dev/tty", "r+e");
  if (terminal_ == nullptr) fail_file("open", "the terminal");
  // All of memprof's output is UTF-8, whatever the locale.
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
  last_resort.fd = ::fileno(terminal_);
  ::tcgetattr(last_resort.fd, &last_resort.modes);
  screen_ = ::newterm(nullptr, terminal_, terminal_);
  if (screen_ == nullptr) {
    static_cast<void>(std::fclose(terminal_));
    fail("there is no description of the terminal '{}'; try TERM=xterm", std::getenv("TERM"));
  }
  Progress::set_display(nullptr);
  prepare_for_crashes();
  ::raw();
  ::noecho();
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(25);
  ::curs_set(0);
  const char* no_colour = std::getenv("NO_COLOR");
  has_colour_ = ::has_colors() && (no_colour == nullptr || *no_colour == 0);
  if (!has_colour_) return;
  ::start_color();
  ::use_default_colors();
  for (const auto& [ink, colour] : {std::pair(Ink::kRed, COLOR_RED),
                                    {Ink::kGreen, COLOR_GREEN},
                                    {Ink::kYellow, COLOR_YELLOW},
                                    {Ink::kCyan, COLOR_CYAN}}) {
    ::init_pair(static_cast<short>(ink), static_cast<short>(colour), -1);
  }
}

Screen::~Screen() {
  ::endwin();
  ::delscreen(screen_);
  for (const int number : kCrashSignals) static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::fclose(terminal_));
}

Size Screen::size() {
  winsize window = {};
  Size now = {static_cast<size_t>(COLS), static_cast<size_t>(LINES)};
  if (::ioctl(::fileno(terminal_), TIOCGWINSZ, &window) == 0 && window.ws_col != 0 &&
      window.ws_row != 0)
    now = {window.ws_col, window.ws_row};
  if (now != size_) {
    ::resizeterm(static_cast<int>(now.lines), static_cast<int>(now.columns));
    ::clearok(curscr, true);
    drawn_.clear();
  }
  return size_ = now;
}

void Screen::draw(const Frame& frame) {
  if (frame == drawn_) return;
  drawn_ = frame;
  ::werase(stdscr);
  for (size_t number = 0; number < frame.size(); ++number) {
    const auto& [text, ink, is_reversed] = frame[number];
    const attr_t weight = ink == Ink::kBold ? A_BOLD : ink == Ink::kFaint ? A_DIM : A_NORMAL;
    const bool is_coloured = has_colour_ && ink >= Ink::kRed && !is_reversed;
    ::wattr_set(stdscr, weight | (is_reversed ? A_REVERSE : A_NORMAL),
                is_coloured ? static_cast<short>(ink) : short{0}, nullptr);
    ::mvwaddwstr(stdscr, static_cast<int>(number), 0, wide_text(text, size_.columns).c_str());
  }
  ::wrefresh(stdscr);
}

void Screen::suspend() {
  ::endwin();
  // SIGTSTP is blocked. A program that is being watched runs on.
  static_cast<void>(::raise(SIGSTOP));
  drawn_.clear();
}

std::optional<Keystroke> Screen::wait_for_key(int milliseconds, int wakeup_fd) {
  int code = ::wgetch(stdscr);
  if (code == ERR) {
    std::array<pollfd, 2> waits = {{{::fileno(terminal_), POLLIN, 0}, {wakeup_fd, POLLIN, 0}}};
    ::poll(waits.data(), waits.size(), milliseconds);
    if ((waits[0].revents & ~POLLIN) != 0) return Keystroke{Keystroke::Kind::kInterrupt};
    code = ::wgetch(stdscr);
  }
  if (code == kControlZ) suspend();
  if (code == kControlL) {
    ::clearok(curscr, true);
    drawn_.clear();
  }
  return keystroke_of(code);
}

}  // namespace memprof::terminal
