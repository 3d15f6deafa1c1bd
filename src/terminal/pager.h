#pragma once

#include <optional>
#include <string_view>

#include "terminal/answers.h"
#include "terminal/frame.h"

namespace memprof::terminal {

/// Text as lines of a frame, each in that ink.
Frame lines_of(std::string_view text, render::Ink ink = render::Ink::kPlain);

/// A result as text, of which a screenful is shown.
class Pager {
 public:
  /// It stays at the same line, so that a live view can show a newer answer.
  void show(Answer answer);
  bool has_answer() const { return answer_.has_value(); }

  void move(ptrdiff_t lines);
  void shift(ptrdiff_t columns);
  /// Scrolls to the next line that has that text, in either case.
  bool find(std::string_view text);
  Frame draw(Size size);

 private:
  std::optional<Answer> answer_;
  Frame lines_;  ///< Empty if out of date.
  size_t columns_ = 0;
  size_t top_ = 0;
  size_t left_ = 0;
  std::optional<size_t> found_;
};

}  // namespace memprof::terminal
