// Each file in expected/ is a transcript: lines of the form "$ COMMAND", each followed by what the
// command prints in a copy of inputs/. To add a case, add its "$" line. To write the outputs again:
//
//   build/tests/test_golden --update
//
// The inputs were written by release 971cba4, from the programs in tools/examples, and stand for
// the files that users have: never make them again. The machine code of libraries was left out.
// pebs.data and lossy.data are synthetic: counters.data with invented levels, latencies and losses.

#include <filesystem>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/text.h"
#include "support/command.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

bool update_goldens = false;

/// Members in alphabetical order, and a line for each object in an array.
void append_canonical(const nlohmann::json& value, size_t depth, std::string& out) {
  if (!value.is_structured()) {
    out += value.is_number_float() ? fmt::format("{:.15f}", value.get<double>()) : value.dump();
    return;
  }
  out += value.is_array() ? '[' : '{';
  std::string_view comma;
  for (const auto& [name, item] : value.items()) {
    out += std::exchange(comma, ",");
    if (value.is_object()) out += name + ":";
    if (value.is_array() && item.is_object()) out.append("\n").append(depth, ' ');
    append_canonical(item, depth + 1, out);
  }
  out += value.is_array() ? ']' : '}';
}

/// White space and the order of members mean nothing in JSON, so they are not compared.
std::string canonical_json(const std::string& text) {
  std::istringstream stream(text);
  std::string out;
  for (nlohmann::json value; !(stream >> std::ws).eof(); out += '\n') {
    stream >> value;
    append_canonical(value, 0, out);
  }
  return out;
}

/// The last digits of a fraction differ between CPUs, so long ones are cut to eight digits.
std::string round_fractions(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
    const size_t point = number.find('.');
    if (point != std::string::npos && point == number.rfind('.') && number.size() - point > 4) {
      const double value = std::stod(number);
      out += fmt::format(fmt::runtime(value < 1e8 ? "{:.8g}" : "{:.0f}"), value);
    } else {
      out += number.empty() ? text.substr(0, 1) : number;
    }
    text.remove_prefix(std::max<size_t>(number.size(), 1));
  }
  return out;
}

std::string transcript_of(std::string_view command, const std::string& folder) {
  const std::string programs = std::filesystem::path(memprof_path()).parent_path();
  const Outcome outcome =
      run_shell(fmt::format("unset COLUMNS; PATH='{}':$PATH; {}", programs, command), folder);
  std::string text = fmt::format("$ {}\n", command);
  text += round_fractions(outcome.out.starts_with('{') ? canonical_json(outcome.out) : outcome.out);
  for (const std::string_view line : split(outcome.err, '\n')) {
    text += fmt::format("[stderr] {}\n", line);
  }
  if (outcome.status != 0) text += fmt::format("[status {}]\n", outcome.status);
  return text;
}

class Golden : public testing::TestWithParam<const char*> {};

TEST_P(Golden, PrintsWhatItsTranscriptHas) {
  const TempDir folder;
  std::filesystem::copy(source_path("tests/golden/inputs"), folder.path());
  // annotate remarks on source that is newer than the recording.
  ASSERT_EQ(run_shell("touch -t 202001010000 *.cpp", folder.path()).status, 0);

  const std::string path = source_path(fmt::format("tests/golden/expected/{}.txt", GetParam()));
  const std::string expected = read_file(path).value();
  ASSERT_THAT(expected, testing::StartsWith("$ "));
  std::string all;
  for (std::string_view rest = expected; !rest.empty();) {
    const size_t next = rest.find("\n$ ");
    const std::string_view one = rest.substr(0, next == std::string_view::npos ? next : next + 1);
    const std::string actual = transcript_of(one.substr(2, one.find('\n') - 2), folder.path());
    if (!update_goldens) {
      EXPECT_EQ(std::string(one), actual);
    }
    all += actual;
    rest.remove_prefix(one.size());
  }
  if (update_goldens) std::ofstream(path) << all;
}

INSTANTIATE_TEST_SUITE_P(, Golden,
                         testing::Values("advise", "annotate", "baseline", "c2c", "check",
                                         "convert", "diff", "keys", "layout", "page", "report",
                                         "script"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace memprof::test

int main(int count, char** arguments) {
  testing::InitGoogleMock(&count, arguments);
  memprof::test::update_goldens = count == 2 && std::string_view(arguments[1]) == "--update";
  return RUN_ALL_TESTS();
}
