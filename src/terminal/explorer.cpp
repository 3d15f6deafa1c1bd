#include "terminal/explorer.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "render/writers/passages.h"
#include "render/writers/shorten.h"
#include "terminal/help.h"
#include "terminal/screen.h"

namespace memprof::terminal {
namespace {

using Topic = Question::Topic;

constexpr uint64_t kRefreshNs = 2 * kSecondNs;

/// The node of each event, or null if the result is only a remark.
const render::List* tables_in(const Answer& answer) {
  const render::Value* tables = answer.result.root.find("tables");
  return tables != nullptr && !tables->list()->rows.empty() ? tables->list() : nullptr;
}

}  // namespace

Explorer::Explorer(Subject subject)
    : subject_(std::move(subject)), question_(subject_.first_question) {
  if (!subject_.unjudged) {
    ask(true);
    return;
  }
  Question glance = question_;
  glance.is_glance = awaits_glance_ = true;
  worker_.ask([glance, profiles = subject_.unjudged] { return answer(glance, profiles, nullptr); });
}

void Explorer::ask(bool refreshes) {
  awaits_glance_ = false;
  worker_.ask([question = question_, latest = profiles_, refreshes, profiles = subject_.profiles,
               source = subject_.source] {
    if (refreshes || !*latest) *latest = profiles();
    return answer(question, *latest, source);
  });
}

void Explorer::update(uint64_t now_ns) {
  if (std::optional<Answer> found = worker_.take()) {
    if (question_.topic == Topic::kRows) {
      rows_ = std::move(found);
      rows_are_stale_ = awaits_glance_;
      show_table();
      if (awaits_glance_) ask(true);
    } else if (pane_ && !shows_help_) {
      pane_->show(std::move(*found));
    }
  }
  // A pane is for reading, and stays as it is.
  if (!subject_.is_live || is_paused_ || pane_ || worker_.is_busy() ||
      now_ns - refreshed_ns_ < kRefreshNs)
    return;
  refreshed_ns_ = now_ns;
  ask(true);
}

void Explorer::show_table() {
  const render::List* tables = rows_ ? tables_in(*rows_) : nullptr;
  if (tables != nullptr) event_ %= tables->rows.size();
  table_.show(tables != nullptr ? tables->rows[event_].find("rows")->list() : nullptr);
}

void Explorer::ask_about_row(Topic topic, bool of_all) {
  question_.topic = topic;
  question_.chosen = of_all ? std::vector<query::Condition>() : table_.chosen();
  shows_help_ = false;
  if (topic == Topic::kRows) {
    pane_.reset();
    if (rows_are_stale_) return ask(false);
    return worker_.ask(nullptr);
  }
  pane_.emplace();
  ask(false);
}

void Explorer::show_help() {
  pane_.emplace().show({help_result(subject_.is_live, rows_ ? &rows_->result : nullptr)});
  shows_help_ = true;
}

bool Explorer::press(Keystroke key) {
  using enum Keystroke::Kind;
  message_.clear();
  if (key.kind == kInterrupt) return false;
  if (prompt_) {
    press_in_prompt(key);
  } else if (key.kind == kByte) {
    return press_letter(key.byte);
  } else {
    navigate(key.kind);
  }
  return true;
}

void Explorer::navigate(Keystroke::Kind kind) {
  using enum Keystroke::Kind;
  constexpr ptrdiff_t kShiftColumns = 20;
  const auto page = static_cast<ptrdiff_t>(page_lines_);
  for (const auto& [mover, distance] : {std::pair<Keystroke::Kind, ptrdiff_t>(kUp, -1),
                                        {kDown, 1},
                                        {kPageUp, -page},
                                        {kPageDown, page},
                                        {kHome, -INT32_MAX},
                                        {kEnd, INT32_MAX}}) {
    if (kind == mover) return pane_ ? pane_->move(distance) : table_.move(distance);
  }
  if (pane_) {
    if (kind == kRight || kind == kLeft)
      pane_->shift(kind == kRight ? kShiftColumns : -kShiftColumns);
    if (kind == kEscape || kind == kErase) ask_about_row(Topic::kRows);
  } else if (kind == kLeft) {
    table_.close();
  } else if ((kind == kRight || kind == kEnter) && !table_.open() && !table_.chosen().empty()) {
    ask_about_row(Topic::kSource);
  }
}

bool Explorer::press_letter(char letter) {
  constexpr std::string_view kTopicLetters = "ilca";
  const auto start_prompt = [this](std::string label, auto accept, std::string text = {}) {
    prompt_ = {std::move(label), std::move(text), accept};
  };
  if (const size_t topic = kTopicLetters.find(letter); topic != std::string_view::npos)
    ask_about_row(static_cast<Topic>(topic + 1));
  if (letter == 'A') ask_about_row(Topic::kAdvice, true);
  if (letter == 'j' || letter == 'k')
    navigate(letter == 'j' ? Keystroke::Kind::kDown : Keystroke::Kind::kUp);
  if (letter == '?' || letter == 'h') show_help();
  if (letter == '/') start_prompt("Search: ", &Explorer::search);
  if (letter == 'n') search(searched_);
  if (letter == 's')
    start_prompt("Sort by (as in sym,variable; empty for the usual): ", &Explorer::sort_by);
  if (letter == 'f')
    start_prompt("Where (as in sym=parse* or tid!=7; empty for all): ", &Explorer::filter_by);
  if (letter == 't') start_prompt("Time (as in 1.5,3; empty for all): ", &Explorer::set_time);
  if (letter == 'w' && subject_.is_live)
    start_prompt("Save as: ", &Explorer::save_as, "memprof.data");
  if (letter == 'p' && subject_.is_live) is_paused_ = !is_paused_;
  if (letter == 'e' && !pane_) {
    ++event_;
    show_table();
  }
  if (letter != 'q') return true;
  if (!pane_) return false;
  ask_about_row(Topic::kRows);
  return true;
}

void Explorer::press_in_prompt(Keystroke key) {
  using enum Keystroke::Kind;
  std::string& text = prompt_->text;
  if (key.kind == kByte) text += key.byte;
  if (key.kind == kErase && !text.empty()) {
    while (text.size() > 1 && (text.back() & 0xc0) == 0x80) text.pop_back();
    text.pop_back();
  }
  if (key.kind != kEnter && key.kind != kEscape) return;
  const Prompt prompt = *std::exchange(prompt_, std::nullopt);
  try {
    if (key.kind == kEnter) (this->*prompt.accept)(std::string(trim(prompt.text)));
  } catch (const Error& error) {
    message_ = error.what();
  }
}

void Explorer::search(const std::string& text) {
  searched_ = text;
  if (!text.empty() && !(pane_ ? pane_->find(text) : table_.find(text)))
    message_ = fmt::format("'{}' is not here", text);
}

void Explorer::sort_by(const std::string& text) {
  question_.keys = text.empty() ? query::Keys() : query::parse_keys(text);
  rows_are_stale_ = true;
  ask_about_row(Topic::kRows);
}

void Explorer::filter_by(const std::string& text) {
  std::vector<query::Condition>& conditions = question_.filter.conditions;
  if (text.empty()) conditions.clear();
  if (!text.empty()) conditions.push_back(query::parse_condition(text));
  rows_are_stale_ = true;
  ask_about_row(Topic::kRows);
}

void Explorer::set_time(const std::string& text) {
  question_.filter.time =
      text.empty() ? std::nullopt : std::optional(query::parse_time_range(text));
  rows_are_stale_ = true;
  ask_about_row(Topic::kRows);
}

void Explorer::save_as(const std::string& text) {
  if (text.empty()) return;
  subject_.save(text);
  message_ = fmt::format("Saved as {}", text);
}

/// The verdict, the totals and the filter: the lines that would stand above the table in a report.
Frame Explorer::draw_heading(size_t columns) const {
  if (!rows_ || pane_) return {};
  const render::List* tables = tables_in(*rows_);
  const render::List* rows =
      tables != nullptr ? tables->rows[event_].find("rows")->list() : nullptr;
  const bool has_rows = rows != nullptr && !rows->rows.empty();
  Frame frame;
  for (const render::Passage& passage :
       passages_of(has_rows ? tables->rows[event_] : rows_->result.root)) {
    const auto* prose = std::get_if<const render::Prose*>(&passage);
    if (prose == nullptr) break;
    const auto& [sentences, ink, unrelated] = std::get<render::Paragraph>(**prose);
    for (const std::string& sentence : sentences) {
      if (&sentence != sentences.data() && !sentence.starts_with("Only where")) continue;
      const Frame lines = lines_of(render::wrap(printable(sentence), columns), ink);
      frame.insert(frame.end(), lines.begin(), lines.end());
    }
  }
  return frame;
}

std::string Explorer::status() const {
  if (prompt_) return prompt_->label + prompt_->text + "_";
  if (!message_.empty()) return message_;
  if (pane_) return "q back, arrows scroll, / search, ? help";
  return fmt::format("? help, Enter open, i source, l layout, c sharing, a advice, {}, q quit",
                     subject_.is_live ? "p pause" : "/ search");
}

Frame Explorer::draw(Size size) {
  const bool waits = worker_.is_busy() && !shows_help_ && (pane_ || rows_are_stale_);
  const std::string state = waits ? "  (working...)" : is_paused_ ? "  (paused)" : "";
  const size_t title_room = size.columns - std::min(size.columns, state.size());
  Frame frame = {
      {render::shorten(printable(subject_.title), std::max<size_t>(title_room, 1)) + state,
       render::Ink::kBold, true}};
  const Frame heading = draw_heading(size.columns);
  frame.insert(frame.end(), heading.begin(),
               heading.begin() + static_cast<ptrdiff_t>(std::min(heading.size(), size.lines / 3)));
  const Size room = {size.columns, size.lines - std::min(size.lines, frame.size() + 1)};
  page_lines_ = std::max<size_t>(room.lines, 2) - 1;
  const Frame body = pane_ ? pane_->draw(room) : table_.draw(room);
  frame.insert(frame.end(), body.begin(), body.end());
  // A long message takes more than its line.
  const Frame last = lines_of(render::wrap(printable(status()), size.columns));
  frame.resize(size.lines - std::min(size.lines, last.size()));
  for (const Line& line : last) frame.push_back({line.text, render::Ink::kPlain, true});
  return frame;
}

void explore(Subject subject, const std::function<bool()>& should_stop) {
  constexpr int kTickMilliseconds = 80;
  Screen screen;
  Explorer explorer(std::move(subject));
  while (!should_stop()) {
    explorer.update(monotonic_ns());
    screen.draw(explorer.draw(screen.size()));
    const std::optional<Keystroke> key =
        screen.wait_for_key(kTickMilliseconds, explorer.wakeup_fd());
    if (key && !explorer.press(*key)) return;
  }
}

}  // namespace memprof::terminal
