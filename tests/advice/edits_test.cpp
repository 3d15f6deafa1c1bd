#include <gmock/gmock.h>

#include "render/wording/source_edits.h"

namespace memprof::test {
namespace {

using render::later_element;
using testing::ElementsAre;

TEST(SourceEdits, FindTheElementOfALaterTurn) {
  EXPECT_EQ(later_element({{"for (size_t n = 0; n < count; ++n) {", "  const int at = order[n];",
                            "  sum += g->cells[at].x;"}},
                          "cells", 1, 3, 8),
            "g->cells[order[n + 8]]");
  EXPECT_EQ(
      later_element({{"for i in 0..n {", "  t += table[keys[i] as usize];"}}, "table", 0, 2, 4),
      "table[keys[i + 4] as usize]");
  EXPECT_EQ(later_element({{"DO k = 1, n", "  s = s + m%density(2 * k)"}}, "density", 1, 2, 4),
            "m%density(2 * (k + 4))");
  // The index does not follow from the counter, or the line is not there.
  EXPECT_FALSE(later_element(
      {{"for (int i = 0; i < n; ++i) {", "  x = step(x);", "  s += table[x];"}}, "table", 1, 3, 8));
  EXPECT_FALSE(later_element({}, "table", 1, 3, 8));
}

TEST(SourceEdits, SwapOnlyWhatLooksLikeTwoLoops) {
  const render::SourceText text = {{"  for (j = 0; j < f(n); j++) {",
                                    "    for (i = 0; i < n; i++) s += a[i][j];", "while (more) {"}};
  EXPECT_THAT(
      swapped_loops(text, 1, 2, 2),
      ElementsAre("for (i = 0; i < n; i++)", "  for (j = 0; j < f(n); j++)", "    s += a[i][j];"));
  EXPECT_THAT(swapped_loops(text, 3, 2, 2), ElementsAre());
}

}  // namespace
}  // namespace memprof::test
