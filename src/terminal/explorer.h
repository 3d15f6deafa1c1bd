#pragma once

// The terminal view of `report --tui` and `top`: what each key does, and what is on the screen.

#include <functional>
#include <optional>
#include <string>

#include "terminal/fold_table.h"
#include "terminal/pager.h"
#include "terminal/worker.h"

namespace memprof::terminal {

/// What is explored. The functions must own what they use: see Worker.
struct Subject {
  std::string title;
  Question first_question;
  /// Gives judged profiles. The worker calls it once, or if `is_live` for each refresh.
  std::function<Profiles()> profiles;
  Profiles unjudged;  ///< If there are such, a glance at them is shown until the rest is known.
  render::SourceLookup source;
  bool is_live = false;
  /// For a live subject: writes a recording to a file. Throws Error.
  std::function<void(const std::string& path)> save;
};

class Explorer {
 public:
  explicit Explorer(Subject subject);

  /// False if the user has left.
  bool press(Keystroke key);
  /// Takes in an answer that is ready, and refreshes a live subject when that is due.
  void update(uint64_t now_ns);
  Frame draw(Size size);
  int wakeup_fd() const { return worker_.fd(); }

 private:
  /// A line that the user is typing.
  struct Prompt {
    std::string label;
    std::string text;
    void (Explorer::*accept)(const std::string&);
  };

  void press_in_prompt(Keystroke key);
  bool press_letter(char letter);
  void navigate(Keystroke::Kind kind);
  void ask(bool refreshes);
  void ask_about_row(Question::Topic topic, bool of_all = false);
  void show_help();
  void show_table();

  void search(const std::string& text);
  void sort_by(const std::string& text);
  void filter_by(const std::string& text);
  void set_time(const std::string& text);
  void save_as(const std::string& text);

  Frame draw_heading(size_t columns) const;
  std::string status() const;

  Subject subject_;
  Worker worker_;
  /// The latest. Only the worker touches it.
  std::shared_ptr<Profiles> profiles_ = std::make_shared<Profiles>();
  Question question_;
  std::optional<Answer> rows_;
  bool rows_are_stale_ = true;
  bool awaits_glance_ = false;
  size_t event_ = 0;
  FoldTable table_;
  std::optional<Pager> pane_;  ///< Over the table.
  bool shows_help_ = false;
  std::optional<Prompt> prompt_;
  std::string message_;  ///< Until the next key.
  std::string searched_;
  bool is_paused_ = false;
  uint64_t refreshed_ns_ = 0;
  size_t page_lines_ = 1;
};

/// Shows the subject on the terminal until its user leaves, or `should_stop` says so.
void explore(Subject subject, const std::function<bool()>& should_stop);

}  // namespace memprof::terminal
