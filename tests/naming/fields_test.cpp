// Fields, `layout` and `annotate`, on a program that waits for a vector of large structs.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

class Orders : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    must_run("cp " + naming_source("orders.cpp") + " .", folder);
  }

  void record(const std::string& compiler, const std::string& mode = "near") {
    must_run(compiler + " -std=c++17 -O2 -g orders.cpp -o orders", folder);
    record_ok(folder, {}, {folder / "orders", mode});
  }
  Outcome memprof(const Arguments& arguments) { return run_memprof(arguments, folder.path()); }
  json first_table(const Arguments& arguments) {
    return json::parse(memprof(arguments + Arguments{"--format", "json"}).out).at("tables").at(0);
  }
  int line_with(const std::string& words) {
    return std::stoi(must_run("grep -n '" + words + "' orders.cpp", folder));
  }

  void expect_the_loop_on_one_field() {
    const ReportTable loop =
        report_table(folder, "field,alloc_site", {"--where", "sym=shop::total_price<double>"});
    EXPECT_GT(loop.samples, 50);
    EXPECT_GT(loop.share("field", "shop::Order::price"), 0.9);
    EXPECT_GT(loop.share("alloc_site", fmt::format("shop::load_orders (orders.cpp:{})",
                                                   line_with("the allocation"))),
              0.9);
  }

  TempDir folder;
};

TEST_F(Orders, ClangsLoopCostsOneField) {
  SKIP_WITHOUT_PROGRAM("clang++-19");
  record("clang++-19");
  expect_the_loop_on_one_field();
}

TEST_F(Orders, GccsLoopCostsOneFieldAndIsAnnotated) {
  record("g++");
  expect_the_loop_on_one_field();
  must_run("rm orders", folder);

  const json function = first_table({"annotate"}).at("functions").at(0);
  EXPECT_EQ(function["name"], "shop::total_price<double>");
  const auto costliest = [](const json& list) {
    return *std::max_element(list.begin(), list.end(),
                             [](auto& a, auto& b) { return a["cost"] < b["cost"]; });
  };
  const json line = costliest(function["lines"]);
  EXPECT_EQ(line["line"], line_with("the hot line"));
  EXPECT_THAT(line["text"].get<std::string>(), HasSubstr("the hot line"));
  const json instruction = costliest(function["instructions"]);
  EXPECT_THAT(instruction["text"].get<std::string>(), HasSubstr("+0x80]"));
  EXPECT_EQ(instruction["data"].at(0)["field"], "shop::Order::price");
  uint64_t cost = 0;
  for (const json& each : function["instructions"]) cost += each["cost"].get<uint64_t>();
  EXPECT_EQ(cost, function["cost"]);

  const auto shows_all =
      AllOf(HasSubstr("the hot line"), HasSubstr("Order::price"), HasSubstr("addsd"));
  EXPECT_THAT(memprof({"annotate", "total_price"}).out, shows_all);
  EXPECT_THAT(memprof({"annotate", "--format", "markdown"}).out, shows_all);
  EXPECT_THAT(memprof({"annotate", "--format", "csv"}).out, HasSubstr("shop::Order::price\n"));
  must_run("mkdir moved && mv orders.cpp moved", folder);
  EXPECT_THAT(memprof({"annotate"}).out, AllOf(HasSubstr("--source-dir"), HasSubstr("addsd")));
  EXPECT_THAT(memprof({"annotate", "--source-dir", "moved"}).out, shows_all);
  must_run("echo secret > key && ln -s key orders.cpp", folder);
  EXPECT_THAT(memprof({"annotate"}).out, HasSubstr("not found"));

  const Outcome misspelt = memprof({"annotate", "total_prise"});
  EXPECT_EQ(misspelt.status, 1);
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean 'total_price'"));
}

TEST(LayoutCommand, MarksTheFieldsThatC2cWouldSeparate) {
  SKIP_UNLESS_X86_64();
  const TempDir folder;
  std::string said;
  const auto marks_in = [&](const char* workload) {
    said = record_ok(folder, {}, {workload_path(workload)}).out;
    const json result =
        json::parse(run_memprof({"layout", "Stats", "--format", "json"}, folder.path()).out);
    std::string marks;
    for (const json& field : result.at("tables").at(0).at("types").at(0).at("fields"))
      marks += field.value("note", "-") + ";";
    return marks;
  };
  EXPECT_EQ(marks_in("sharing_counters_fixed"), "-;-;");
  const std::string marks = marks_in("sharing_counters");
  SKIP_IF_RAN_APART(said);
  EXPECT_EQ(marks, "false sharing;false sharing;");
}

/// "NAME OFFSET[:BIT] SIZE" for each field, and "hole SIZE" for each hole.
std::vector<std::string> fields_by_pahole(const std::string& listing) {
  std::vector<std::string> fields;
  for (const std::string_view line : split(listing, '\n')) {
    const auto words = split(line, ' ');
    if (line.find("bytes hole") != std::string_view::npos)
      fields.push_back(fmt::format("hole {}", words[2]));
    const size_t end = line.find(';');
    if (end == std::string_view::npos || !line.ends_with("*/")) continue;
    const std::string_view name = split(line.substr(0, end), ' ').back();
    std::string figures;
    for (const std::string_view word : split(line.substr(line.find("/*") + 2), ' ')) {
      if (word != "*/") figures += (figures.ends_with(':') ? "" : " ") + std::string(word);
    }
    fields.push_back(std::string(name.substr(0, name.find_first_of("[:"))) + figures);
  }
  return fields;
}

std::vector<std::string> fields_by_memprof(const json& list) {
  std::vector<std::string> fields;
  for (const json& field : list) {
    const std::string bit = field.contains("bit_size") ? ":" + field["bit_offset"].dump() : "";
    fields.push_back(fmt::format("{} {}{} {}", field["name"].get<std::string>(),
                                 field["offset"].dump(), bit, field["size"].dump()));
    if (field["hole_after"] != 0 && &field != &list.back())
      fields.push_back("hole " + field["hole_after"].dump());
  }
  return fields;
}

TEST_F(Orders, LayoutAndItsBetterOrderAgreeWithPahole) {
  record("g++", "far");
  const json type = first_table({"layout"}).at("types").at(0);
  EXPECT_EQ(type["name"], "shop::Order");
  EXPECT_EQ(first_table({"layout", "struct Order"})["types"].at(0), type);
  EXPECT_GT(type["fields"].front()["share"], 0.25);
  EXPECT_GT(type["fields"].back()["share"], 0.25);
  const json& better = type["better_order"];
  EXPECT_LT(better["hot_lines"], type["hot_lines"]);
  const json twice =
      first_table({"layout", "-i", "memprof.data", "-i", "memprof.data"})["types"].at(0);
  EXPECT_EQ(twice["cost"], 2 * type["cost"].get<uint64_t>());
  EXPECT_THAT(memprof({"layout"}).out,
              AllOf(HasSubstr("(hole)"), HasSubstr("cache line 2"), HasSubstr("This order")));
  EXPECT_THAT(memprof({"layout", "--format", "csv"}).out,
              HasSubstr(",shop::Order,price,double,128,8,"));
  EXPECT_THAT(memprof({"layout", "Ordr"}).err, HasSubstr("did you mean 'Order'"));

  SKIP_WITHOUT_PROGRAM("pahole");
  EXPECT_EQ(fields_by_memprof(type["fields"]),
            fields_by_pahole(must_run("pahole -C Order orders", folder)));
  std::string source = "#include <stdbool.h>\nstruct Better {\n";
  for (const json& field : better["fields"]) {
    source += fmt::format("__typeof__({}) {}{};\n", field["type"].get<std::string>(),
                          field["name"].get<std::string>(),
                          field.contains("bit_size") ? ":" + field["bit_size"].dump() : "");
  }
  folder.write("better.c", fmt::format("{}}} it;\n_Static_assert(sizeof it == {}, \"size\");\n",
                                       source, better["size"].dump()));
  EXPECT_EQ(fields_by_memprof(better["fields"]),
            fields_by_pahole(must_run("gcc -g -c better.c && pahole -C Better better.o", folder)));
}

}  // namespace
}  // namespace memprof::test
