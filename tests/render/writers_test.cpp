// The writers, on results that no command makes.

#include <gmock/gmock.h>

#include "render/writers/escape.h"
#include "render/writers/write.h"

namespace memprof::render {
namespace {

using enum List::Column::Kind;

Result pools() {
  List list = {{{"share", "Share", kNumber}, {"bytes", "Size", kNumber}, {"site", "Site"}}};
  list.rows = {
      {{{"site", "make_a"}, {"share", {0.75, Unit::kShare}}, {"bytes", {2048U, Unit::kBytes}}}},
      {{{"site", "make_b"}, {"share", {0.25, Unit::kShare}}}},
      {{{"site", "(a remark)"}}, Audience::kPeople}};
  Result result = versioned_result();
  result.root.say(Paragraph{{"Two pools."}}).add("pools", list);
  return result;
}

TEST(Writers, ANewResultNeedsNoCodeForAnyFormat) {
  EXPECT_EQ(written(pools(), Format::kText),
            "Two pools.\n\n"
            "Share      Size  Site\n"
            "75.0%  2.00 KiB  make_a\n"
            "25.0%            make_b\n"
            "                 (a remark)\n");
  EXPECT_EQ(written(pools(), Format::kMarkdown),
            "Two pools.\n\n"
            "| Share | Size | Site |\n"
            "| --: | --: | --- |\n"
            "| 75.0% | 2.00 KiB | `make_a` |\n"
            "| 25.0% |  | `make_b` |\n"
            "|  |  | `(a remark)` |\n");
  EXPECT_EQ(written(pools(), Format::kJson),
            "{\"schema\": 1, \"pools\": [\n"
            "  {\"site\": \"make_a\", \"share\": 0.75, \"bytes\": 2048},\n"
            "  {\"site\": \"make_b\", \"share\": 0.25}]}\n");
  EXPECT_EQ(written(pools(), Format::kCsv), "share,bytes,site\n0.75,2048,make_a\n0.25,,make_b\n");
}

TEST(Writers, ALaterRowIsShortenedOnlyAtTheEdge) {
  List list = {{{"name", "Name"}, {"n", "N", kNumber}}, {{{{"name", "a"}, {"n", 1U}}}}};
  list.more = [](const RowPrinter& print, const Emit& emit) {
    std::string text;
    print({{{"name", "abcdefghi"}, {"n", 2U}}}, text);
    print({{{"name", "abcdefghijk"}, {"n", 3U}}}, text);
    emit(text);
  };
  Result result;
  result.root.add("rows", list);
  EXPECT_EQ(written(result, Format::kText, {.columns = 12}),
            "Name  N\na     1\nabcdefghi  2\nabcd…hijk  3\n");
}

TEST(Writers, NamesStayText) {
  const auto csv_cell = [](std::string_view text) {
    std::string cell;
    append_csv_cell(text, cell);
    return cell;
  };
  EXPECT_EQ(csv_cell("=cmd|' /C calc'!A0"), "'=cmd|' /C calc'!A0");
  EXPECT_EQ(csv_cell("@a,\"b\""), "\"'@a,\"\"b\"\"\"");
  EXPECT_EQ(csv_cell("-12"), "-12");
  EXPECT_EQ(csv_cell("-1+2"), "'-1+2");
  EXPECT_EQ(markdown_code("a|`b`"), "``` a\\|`b` ```");
  EXPECT_EQ(markdown_text("<img> [x](y) @all"), "\\<img\\> \\[x\\](y) \\@all");

  std::string json;
  JsonWriter writer(json);
  writer.begin_array();
  writer.string("a\"\xff\x7f");
  writer.string("b\\");
  writer.number(std::numeric_limits<double>::infinity());
  writer.end_array();
  EXPECT_EQ(json, R"(["a\"\ufffd\u007f", "b\\", null])");
}

}  // namespace
}  // namespace memprof::render
