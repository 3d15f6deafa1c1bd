#include "terminal/pager.h"

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "render/writers/write.h"

namespace memprof::terminal {

Frame lines_of(std::string_view text, render::Ink ink) {
  Frame lines;
  for (size_t start = 0; start < text.size(); start += lines.back().text.size() + 1) {
    lines.push_back({std::string(text.substr(start, text.find('\n', start) - start)), ink});
  }
  return lines;
}

void Pager::show(Answer answer) {
  answer_ = std::move(answer);
  lines_.clear();
}

void Pager::move(ptrdiff_t lines) {
  top_ = std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(top_) + lines, 0, std::ssize(lines_));
  found_.reset();
}

void Pager::shift(ptrdiff_t columns) {
  left_ = std::max<ptrdiff_t>(static_cast<ptrdiff_t>(left_) + columns, 0);
}

bool Pager::find(std::string_view text) {
  const std::string wanted = upper_case(text);
  for (size_t step = 0; step < lines_.size(); ++step) {
    const size_t line = ((found_ ? *found_ + 1 : top_) + step) % lines_.size();
    if (upper_case(lines_[line].text).find(wanted) == std::string::npos) continue;
    found_ = top_ = line;
    return true;
  }
  return false;
}

Frame Pager::draw(Size size) {
  if (!answer_) return {};
  if (lines_.empty() || columns_ != size.columns) {
    columns_ = size.columns;
    lines_ = lines_of(render::written(answer_->result, render::Format::kText, {size.columns}));
  }
  top_ = std::min(top_, lines_.size() - std::min(lines_.size(), size.lines));
  Frame frame;
  for (size_t line = top_; line < std::min(top_ + size.lines, lines_.size()); ++line) {
    std::string_view text = lines_[line].text;
    for (size_t cut = 0; cut < left_ && !text.empty(); ++cut)
      text.remove_prefix(first_glyph(text).bytes);
    frame.push_back({std::string(text), render::Ink::kPlain, line == found_});
  }
  return frame;
}

}  // namespace memprof::terminal
