#include <iostream>

#include <fmt/core.h>

#include "analysis/waiting/judge.h"
#include "base/output_file.h"
#include "formats/memprof/file.h"
#include "page/crowd.h"
#include "page/in_browser.h"
#include "render/page/html_report.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string markup(kMarkupName);

/// The shop, whose orders are one struct: a byte, and then an array without an end.
MadeRecording open_ended_shop() {
  MadeRecording made = shop_recording();
  std::vector<Type>& types = made.metadata.names.types;
  types[1] = {.kind = Type::Kind::kArray, .name = "long[]", .alignment = 8, .element = 1};
  types[2].size = 8;
  types[2].members = {{"log2_size", 4, 0}, {"slots", 2, 8}};
  types.push_back({.name = "char", .size = 1, .alignment = 1});
  return made;
}

class ReportPage : public InBrowser {
 protected:
  void show_shop(const Arguments& more = {}, const MadeRecording& made = shop_recording()) {
    made.save(folder / "shop.data");
    show_output(Arguments{"report", "-i", folder / "shop.data"} + more);
  }
  void show_shared(std::string_view name) {
    show_output({"report", "-i", shared_path(fmt::format("recordings/{}.data", name))});
  }

  std::vector<std::string> names() { return texts("#objects tbody td:first-child code"); }
  std::vector<std::string> objects() { return texts("#objects tr[aria-level='1'] code"); }
  /// The panel that has the focus, and the text of what has it there.
  std::string focused() {
    return browser->value(
        R"(((e) => `${e.closest("section")?.id}: ${e.textContent}`)(document.activeElement))");
  }
  /// The texts, among those of names and figures, that are cut short.
  nlohmann::json clipped() {
    return browser->value(
        R"([...document.querySelectorAll("html, h1, .subject, .scroller, th, td, .ranked code")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent.slice(0, 80)))");
  }
  /// Whether the heat map has paint near a point, given as fractions from its top left.
  bool painted(double x, double y) {
    return browser->value(fmt::format(
        R"(((map) => {{
          const pen = new OffscreenCanvas(5, 9).getContext("2d");
          pen.drawImage(map, 2 - map.width * {}, 4 - map.height * {});
          return pen.getImageData(0, 0, 5, 9).data.some(Boolean);
        }})(document.querySelector("canvas")))",
        x, y));
  }

  void check_first_view();
  void check_table();
  void check_time_range();
  void check_filter();
  void check_keyboard();
  void check_source();
  void check_theme_and_policy();
  void check_open_array();
  void check_contention_and_advice();
  void check_choices_across_events();
};

void ReportPage::check_first_view() {
  EXPECT_THAT(texts("h1"), ElementsAre("shop " + markup));
  // The sweep takes 37.5% of the time, and nearly all of that is waiting.
  const auto lost = testing::MatchesRegex("3[3-7]\\..%");
  EXPECT_THAT(texts(".ranked b"), ElementsAre(lost, "0.0%", "0.0%"));
  EXPECT_THAT(texts(".findings .faint"), Contains(HasSubstr("Bound by memory")));
  EXPECT_THAT(texts(".figure"), ElementsAre(lost, "None found", testing::_));
  EXPECT_THAT(names(), ElementsAre("orders", "Order::price", "book.cpp:10", "Order::id", markup,
                                   HasSubstr("=cmd"), "[no access]"));
  EXPECT_THAT(texts("#layout .line > div"),
              ElementsAre("id\n25.0%", "note", "note", "price\n75.0%"));
  EXPECT_THAT(texts("#latency .label"),
              ElementsAre("L2 (estimate)25.0%", "RAM (estimate)75.0%", "ns"));
  EXPECT_THAT(text("#objects .scroller + .hint"),
              HasSubstr("of all the sampled time in the run, 640 µs"));
  EXPECT_THAT(text("#layout .scroller + .hint"),
              HasSubstr("of this struct's 320 µs, within orders"));
  EXPECT_THAT(text("#objects tbody tr:last-child"), HasSubstr("instructions that touch no memory"));
  // The sweep rises from the bottom left, and is over at 24 ms of 64.
  EXPECT_TRUE(painted(0.375 / 4, 0.75));
  EXPECT_TRUE(painted(0.375 * 3 / 4, 0.25));
  EXPECT_FALSE(painted(0.375 / 4, 0.25));
}

void ReportPage::check_table() {
  browser->click("#objects tbody tr:nth-child(5)");
  EXPECT_THAT(texts("#heat .subject"), ElementsAre(markup));
  EXPECT_THAT(texts("#objects tbody tr:nth-child(6) code"), ElementsAre(markup));
  EXPECT_THAT(texts("#layout"), IsEmpty());
  for (const char* key : {"ArrowLeft", "ArrowUp", "ArrowRight"}) browser->press(key);
  EXPECT_THAT(names(), ElementsAre("orders", "Order::price", "book.cpp:10", "Order::id",
                                   "book.cpp:20", markup, HasSubstr("=cmd"), "[no access]"));
  EXPECT_THAT(texts("#heat .subject"), ElementsAre("orders"));

  browser->click("#objects th:last-child button");
  browser->click("#objects th:last-child button");
  EXPECT_THAT(objects(), ElementsAre("[no access]", HasSubstr("=cmd"), markup, "orders"));
}

void ReportPage::check_filter() {
  browser->press("Escape");
  browser->type("#objects input", "CPP:2");
  EXPECT_THAT(names(), ElementsAre("orders", "Order::id", "book.cpp:20"));
  EXPECT_THAT(texts("#objects td:last-child"), ElementsAre("80", "80", "80", "80"));
  EXPECT_THAT(texts("#layout .line > div"), Contains("id\n100.0%"));
  browser->press("Escape");
  // It matches an object, and the function that touches that and two more.
  browser->type("#objects input", markup);
  EXPECT_THAT(objects(), ElementsAre("[no access]", HasSubstr("=cmd"), markup));
  EXPECT_THAT(texts("#objects tfoot td:last-child"), ElementsAre("320"));
  EXPECT_THAT(texts("#heat .subject"), ElementsAre(markup));
  browser->press("Escape");
  EXPECT_THAT(texts("#objects tfoot td"), IsEmpty());
}

void ReportPage::check_keyboard() {
  std::vector<std::string> stops;
  for (int stop = 0; stop < 30 && !focused().starts_with("objects: orders"); ++stop) {
    browser->press("Tab");
    stops.push_back(focused());
  }
  EXPECT_THAT(stops, testing::IsSupersetOf({"timeline: All objects", "timeline: ", "objects: "}));
  for (const char* key : {"ArrowDown", "Enter"}) browser->press(key);
  EXPECT_THAT(texts("#source .subject"), ElementsAre("orders › Order::price"));
  browser->press("Escape");
  EXPECT_THAT(texts("[aria-selected=true]"), IsEmpty());
  EXPECT_THAT(focused(), testing::StartsWith("objects: Order::price"));

  browser->press("Enter");
  browser->value("document.querySelector('#timeline button').focus()");
  browser->press("Enter");
  EXPECT_THAT(texts("[aria-selected=true]"), IsEmpty());
  EXPECT_EQ(focused(), "timeline: All objects");
}

void ReportPage::check_source() {
  EXPECT_THAT(text("#source"), HasSubstr("/src/book.cpp was not found"));
  std::string source;
  for (int line = 1; line <= 21; ++line) source += fmt::format("  {} {};\n", markup, line);
  folder.write("book.cpp", source);
  const Arguments page = {"report", "-i", "shop.data", "--format", "html", "--source-dir", "."};
  EXPECT_THAT(run_memprof(page, folder.path()).out, HasSubstr(" 13;"));
  EXPECT_THAT(run_memprof(page + Arguments{"--no-source"}, folder.path()).out,
              testing::AllOf(HasSubstr("book.cpp"), testing::Not(HasSubstr(" 13;"))));
  show_shop({"--source-dir", folder.path()});
  EXPECT_THAT(texts("#source .costly"),
              ElementsAre("75.0%10" + markup + " 10;", "25.0%20" + markup + " 20;"));
  EXPECT_THAT(texts("#source span + span"),
              ElementsAre("7", "8", "9", "10", "11", "12", "13", "17", "18", "19", "20", "21"));
  browser->click("#objects tbody tr:nth-child(4)");
  EXPECT_THAT(texts("#source .costly"), ElementsAre("100.0%20" + markup + " 20;"));
}

void ReportPage::check_time_range() {
  browser->drag(".timeline", 24.5 / 64, 39.5 / 64);
  EXPECT_THAT(texts("#timeline .subject"), ElementsAre("24.0 ms to 40.0 ms"));
  EXPECT_THAT(texts("#objects tr[aria-level='1'] .meter"), ElementsAre("0.0%", "0.0%"));
  EXPECT_THAT(texts("#objects tr[aria-level='1'] td:last-child"), ElementsAre("80", "80"));
  EXPECT_THAT(texts("#layout .line > div"), Contains("id\n100.0%"));
  EXPECT_THAT(texts("#latency .level"), ElementsAre("L2 (estimate)"));
  browser->press("Home");
  browser->press("ArrowRight", true);
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("20 samples"));
  browser->press("End");
  browser->click(".ranked");
  EXPECT_THAT(texts("#heat canvas, #layout, #source .excerpt, .histogram"), IsEmpty());
  EXPECT_THAT(text("#heat"), HasSubstr("no samples of this in this range"));
  browser->press("Escape");
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("640 samples"));

  // Until an object is chosen, the pictures are of the costliest in the range.
  browser->drag(".timeline", 53.5 / 64, 58.5 / 64);
  EXPECT_THAT(texts("#heat .subject"), ElementsAre(HasSubstr("=cmd")));
  // Its heat map has one row, whose label is halfway down.
  EXPECT_EQ(browser->value(R"(((middle) => Math.round(middle(".addresses span") - middle("canvas")))
      ((name) => ((box) => box.y + box.height / 2)(document.querySelector(name).getBoundingClientRect())))"),
            0);
}

void ReportPage::check_theme_and_policy() {
  const std::string background = "getComputedStyle(document.body).backgroundColor";
  const nlohmann::json before = browser->value(background);
  browser->click("#theme");
  EXPECT_NE(browser->value(background), before);

  ASSERT_THAT(browser->problems, IsEmpty());
  EXPECT_EQ(browser->value("fetch('data:,text').then(() => 'allowed', () => 'refused')"),
            "refused");
  EXPECT_THAT(std::exchange(browser->problems, {}), Contains(HasSubstr("Content Security Policy")));
}

void ReportPage::check_open_array() {
  show_shop({}, open_ended_shop());
  EXPECT_THAT(texts("#layout .line > div"), Contains("slots[…]\n75.0%"));
  EXPECT_THAT(texts("#layout tbody tr"),
              ElementsAre("slots long[]75.0%8open", "log2_size char25.0%01 B"));
}

void ReportPage::check_contention_and_advice() {
  profile::Profile profile = shop_recording().profile();
  analysis::judge_waiting(profile);
  const auto named = query::Identity::of_text;
  const query::Identity place(
      {.kind = query::Parts::Kind::kLine, .number = 2, .origin = {.file = "/src/stats.c"}});
  std::vector<uint64_t> in_the_middle(analysis::kTimeSlices / 2);
  in_the_middle.push_back(64'000);
  analysis::ContendedLine line = {
      .object = named(markup),
      .cost = 64'000,
      .cost_by_slice = in_the_middle,
      .uses = {{{.tid = 1, .width = 8, .stores = 9, .seen = 9},
                named(markup),
                {},
                named("Stats::hits"),
                place},
               {{.tid = 2, .offset = 32, .width = 8, .loads = 5, .seen = 5},
                named(markup),
                {},
                named(markup)}},
      .verdict = analysis::SharingVerdict::kFalseSharing,
      .remedies = {
          {analysis::Remedy::Kind::kSeparateObjects, {{{}, named(markup)}, {{}, named("stats")}}}}};
  for (analysis::LineUse& use : line.uses) use.variable = use.object;
  analysis::Consultation consultation({&profile, 1}, {});
  consultation.advising.items = {{.kind = analysis::AdviceKind::kHugePages,
                                  .object = named("orders"),
                                  .variable = named("orders"),
                                  .at_most = 0.25,
                                  .storage = {.kind = analysis::Storage::Kind::kHeap,
                                              .most_bytes = 1 << 30,
                                              .site = {"load", "/src/book.cpp", 1}},
                                  .evidence = analysis::TlbMisses{1 << 30, 1 << 20}},
                                 {.kind = analysis::AdviceKind::kReuse,
                                  .object = named(markup),
                                  .variable = named(markup),
                                  .at_most = 0.125,
                                  .evidence = analysis::Refaults{0.125}}};
  const render::SourceText source = {{"", "++stats.hits;"}};
  show(render::report_html(
      {&profile, 1}, analysis::build_picture({&profile, 1}, {}),
      {.conclusion = analysis::Sharing::Conclusion::kContended, .lines = {line}}, consultation,
      [&](const std::string& /*path*/) -> const render::SourceText& { return source; }));

  EXPECT_THAT(texts(".alarm .figure"), ElementsAre("64.0 µs"));
  EXPECT_THAT(texts("#sharing .line > div"), ElementsAre("W\nhits", "R\n" + markup));
  EXPECT_EQ(browser->value("[...document.querySelectorAll('#sharing .line > div')][1].style.left"),
            "50%");
  EXPECT_THAT(text("#sharing tbody td"),
              testing::MatchesRegex("Stats::hits stats.c:2.*stats.hits;"));
  EXPECT_THAT(texts(".advice h3"), ElementsAre("1. huge-pages orders", "2. reuse " + markup));
  EXPECT_THAT(text(".advice"), HasSubstr("up to 25% of the CPU time"));
  EXPECT_THAT(text(".advice pre"), HasSubstr("MADV_HUGEPAGE"));

  browser->click(".ranked");
  EXPECT_THAT(texts(".contended"), IsEmpty());
  EXPECT_THAT(texts(".advice h3"), ElementsAre("1. huge-pages orders"));
  browser->click(".ranked + .ranked");
  EXPECT_EQ(texts(".contended").size(), 1);
  browser->click(".alarm button");
  EXPECT_THAT(focused(), testing::StartsWith("sharing: "));
  browser->drag(".timeline", 0.1, 0.4);
  EXPECT_THAT(texts(".contended"), IsEmpty());
  browser->drag(".timeline", 32.5 / 64, 47.5 / 64);
  EXPECT_THAT(text(".contended"), HasSubstr("64.0 µs spent, of the 160 µs sampled in this range"));
}

void ReportPage::check_choices_across_events() {
  EXPECT_THAT(texts("#latency .level"), Contains("L3 hit"));
  browser->drag(".timeline", 0.1, 0.9);
  browser->type("#objects input", "e");
  browser->click("#objects tbody tr");
  const std::string choices = "#timeline .subject, [aria-selected=true] code";
  const std::vector<std::string> chosen = texts(choices);
  const std::string loads = text("#objects .subject");
  browser->click("main > .choices button:last-child");
  EXPECT_NE(text("#objects .subject"), loads);
  EXPECT_EQ(chosen.size(), 2);
  EXPECT_EQ(texts(choices), chosen);
  EXPECT_EQ(browser->value("document.querySelector('input').value"), "e");
}

TEST_F(ReportPage, DrawsAndFollowsWhatIsChosen) {
  show_shop();
  check_first_view();
  check_table();
  check_filter();
  show_shop();
  check_keyboard();
  check_source();
  show_shop();
  check_time_range();
  check_theme_and_policy();
  check_open_array();
  check_contention_and_advice();

  shop_recording("other").save(folder / "other.data");
  show_shop({"-i", folder / "other.data"});
  EXPECT_THAT(text("#facts"), HasSubstr("2 recordings"));
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("1,280 samples"));
  EXPECT_THAT(texts("#layout .line > div"), Contains("price\n75.0%"));

  show_shop({"--where", "object=absent"});
  EXPECT_THAT(text("main"), HasSubstr("no samples"));
  MadeRecording empty = shop_recording();
  empty.samples.clear();
  show_shop({}, empty);
  browser->press("Escape");
  EXPECT_THAT(text("main"), HasSubstr("no samples"));
}

TEST_F(ReportPage, DrawsRealRecordings) {
  SKIP_WITHOUT_SHARED();
  show_shared("mem-zen4-ibs-c2c-seqlock");
  const double object_share = std::stod(text("#objects .meter"));
  const double line_share = std::stod(text(".contended .hint"));
  EXPECT_DOUBLE_EQ(object_share, 70.8);
  EXPECT_THAT(line_share, testing::AllOf(testing::Gt(30), testing::Le(object_share)));
  EXPECT_THAT(text("#sharing"), HasSubstr("A HITM is a load"));

  show_shared("pipe-3.4");
  EXPECT_THAT(objects(), testing::Not(IsEmpty()));
  show_shared("mem-cometlake-c2c-make");
  for (const int width : {1001, 1200, 1366}) {
    browser->resize(width, 600);
    EXPECT_EQ(clipped(), nlohmann::json::array()) << width;
  }
  // A row that is chosen from above comes into view.
  browser->value("document.querySelector('#objects .scroller').scrollTop = 1e6");
  browser->click(".ranked");
  EXPECT_EQ(browser->value(R"(((row, {x, y} = row.getBoundingClientRect()) =>
      row.contains(document.elementFromPoint(x + 5, y + 5)))(document.querySelector("[aria-selected=true]")))"),
            true);
  check_choices_across_events();
}

/// A measurement, for the manual.
TEST_F(ReportPage, DISABLED_TenMillionSamples) {
  OutputFile file(folder / "crowd.data", 0600);
  formats::write_memprof_file(crowded_profile(10'000'000).recording(), file.fd(), file.path());
  file.publish();
  const std::string page = run_memprof({"report", "-i", file.path(), "--format=html"}).out;
  show(page);
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("10,000,000 samples"));
  std::cout << page.size() << " bytes, drawn after "
            << browser->value(
                   "new Promise((done) => requestAnimationFrame(() => "
                   "setTimeout(() => done(Math.round(performance.now())))))")
            << " ms\n";
  EXPECT_LT(page.size(), 5'000'000U);
}

}  // namespace
}  // namespace memprof::test
