#include "page/in_browser.h"
#include "render/page/html_diff.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// One row grew, one is steady, and one has an interval that only just leaves out no change.
analysis::Comparison three_changes() {
  const auto change = [](std::string_view name, double before, double after,
                         analysis::Interval growth) {
    return analysis::Change{.identities = {query::Identity::of_text(std::string(name))},
                            .before = before,
                            .after = after,
                            .growth = growth,
                            .significant = growth.low > 0.1};
  };
  return {.keys = query::parse_keys("object"),
          .tables = {{"cpu-clock",
                      "ns",
                      {.before = 7e6, .after = 8.05e6},
                      {change(kMarkupName, 2e6, 3e6, {0.4, 0.6}),
                       change("doubtful", 1e6, 1.15e6, {0.01, 0.3}),
                       change("steady", 4e6, 3.9e6, {-0.1, 0.05})}}}};
}

class DiffPage : public InBrowser {
 protected:
  std::vector<std::string> names() { return texts("tbody td:first-child code"); }

  void check_diff();
  void check_regression();
  void check_inconclusive();
  void check_pass();
};

void DiffPage::check_diff() {
  show(render::diff_html(three_changes()));
  EXPECT_THAT(texts(".figure"), ElementsAre("+15.0%", "+1.00 ms (+50.0%)", "None"));
  EXPECT_THAT(names(), ElementsAre(kMarkupName, "doubtful", "steady"));
  EXPECT_THAT(texts("td:nth-child(4)"),
              ElementsAre("+40.0% to +60.0%", "+1.0% to +30.0%", "-10.0% to +5.0%"));
  EXPECT_THAT(texts("td:nth-child(5)"),
              ElementsAre("", "could be chance, among 3 rows", "within the noise"));
  browser->click("th:nth-child(6) button");
  EXPECT_THAT(names(), ElementsAre("steady", kMarkupName, "doubtful"));
  browser->type("input", "DOUBT");
  EXPECT_THAT(names(), ElementsAre("doubtful"));
  browser->press("Escape");
  EXPECT_EQ(names().size(), 3);
}

void DiffPage::check_regression() {
  gate::Verdict verdict = {
      .outcome = gate::Outcome::kFail,
      .findings = {{.outcome = gate::Outcome::kFail,
                    .subject = {three_changes().tables[0].rows[0].identities}}}};
  for (const size_t rows : {0, 3}) {
    show(render::verdict_html(verdict));
    EXPECT_THAT(texts(".alarm .figure"), ElementsAre("regression"));
    EXPECT_THAT(texts(".rule"), ElementsAre(HasSubstr(kMarkupName)));
    EXPECT_THAT(texts(".reason"), IsEmpty());
    EXPECT_EQ(names().size(), rows);
    verdict.comparison = three_changes();
  }
}

void DiffPage::check_inconclusive() {
  const gate::Finding open = {.outcome = gate::Outcome::kOpen,
                              .subject = {three_changes().tables[0].rows[0].identities},
                              .measure = gate::Finding::Measure::kGrowth,
                              .value = 0.2,
                              .interval = analysis::Interval{0.05, 0.35},
                              .limit = 0.1};
  show(render::verdict_html(
      {.outcome = gate::Outcome::kOpen, .findings = {open}, .comparison = three_changes()}));
  EXPECT_THAT(text(".finding .reason"), HasSubstr("on both sides of the limit"));
  EXPECT_THAT(text("main"), HasSubstr("+5.0% to +35.0%"));
  EXPECT_THAT(text("main"), Not(HasSubstr("+40.0% to +60.0%")));
}

void DiffPage::check_pass() {
  shop_recording().save(folder / "shop.data");
  const std::string budget =
      folder.write("budget.toml", "[[limit]]\nobject = 'orders'\nmax_share = '90%'\n");
  show_output({"check", "--budget", budget, "-i", folder / "shop.data"});
  EXPECT_THAT(texts(".figure"), ElementsAre("pass"));
  EXPECT_THAT(texts(".rule"), ElementsAre(HasSubstr("50.0% of the cost")));
  EXPECT_THAT(texts(".alarm, .reason"), IsEmpty());
}

TEST_F(DiffPage, GivesOneIntervalForEachFigureAndAReasonForEachDoubt) {
  check_diff();
  check_regression();
  check_inconclusive();
  check_pass();
}

}  // namespace
}  // namespace memprof::test
