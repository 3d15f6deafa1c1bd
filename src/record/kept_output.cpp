#include "record/kept_output.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "base/hash.h"
#include "base/text.h"

namespace memprof::record {
namespace {

constexpr std::string_view kOutputName = "the program's output";

template <class Visit>
void for_each_piece(const Fd& file, const Visit& visit) {
  std::string piece(1 << 20, '\0');
  for (uint64_t offset = 0; const size_t count = read_at(file.get(), offset, piece, kOutputName);
       offset += count) {
    visit(std::string_view(piece).substr(0, count));
  }
}

/// The first in the text, which may have commas or underscores between its digits.
double number_in(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ',' || letter == '_'; });
  double number = 0;
  std::from_chars(text.data() + std::min(text.find_first_of("0123456789"), text.size()),
                  text.data() + text.size(), number);
  return number;
}

}  // namespace

void check_work_pattern(const std::string& pattern) {
  try {
    const std::regex compiled(pattern);
  } catch (const std::regex_error& error) {
    fail_usage("'{}' is no regular expression ({}); write one such as 'processed ([0-9]+) items'",
               pattern, error.what());
  }
}

void KeptOutput::pass_on() const {
  for_each_piece(
      output_, [](std::string_view piece) { write_all(STDOUT_FILENO, piece, "standard output"); });
  for_each_piece(errors_,
                 [](std::string_view piece) { write_all(STDERR_FILENO, piece, "standard error"); });
}

uint64_t KeptOutput::digest() const {
  uint64_t digest = 0;
  for_each_piece(output_, [&](std::string_view piece) {
    digest = mix(digest + std::hash<std::string_view>{}(piece));
  });
  return digest;
}

std::string KeptOutput::last_error() const {
  std::string end(200, '\0');
  const uint64_t size = file_size(errors_.get());
  end.resize(read_at(errors_.get(), size - std::min<uint64_t>(size, end.size()), end, kOutputName));
  const std::string_view text = trim(end);
  return std::string(text.substr(text.rfind('\n') + 1));
}

double KeptOutput::work(const std::string& pattern) const {
  /// std::regex recurses for each letter.
  constexpr size_t kLongestLine = 2000;
  const std::regex wanted(pattern);
  double sum = 0;
  std::string line;
  const auto take = [&](std::string_view piece) {
    for (const char letter : piece) {
      if (letter != '\n' && letter != '\r') {
        if (line.size() < kLongestLine) line += letter;
        continue;
      }
      if (std::smatch match; std::regex_search(line, match, wanted))
        sum += number_in(match[match.size() > 1 ? 1 : 0]);
      line.clear();
    }
  };
  for (const Fd* file : {&output_, &errors_}) {
    for_each_piece(*file, take);
    take("\n");
  }
  return sum;
}

}  // namespace memprof::record
