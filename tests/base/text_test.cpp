#include "base/text.h"

#include <array>

#include <gmock/gmock.h>

#include "base/utf8.h"

namespace memprof {
namespace {

TEST(Text, PrintableKeepsLettersAndEscapesWhatCommandsATerminal) {
  EXPECT_EQ(printable("größe 数"), "größe 数");
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("cut\xe6\x95"), "cut\\xe6\\x95");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

TEST(Text, AnyByteOutsidePrintableAsciiIsNoticedAnywhere) {
  for (int byte = 0; byte < 256; ++byte) {
    for (size_t at = 0; at < 19; ++at) {
      std::string text = " ~ ~~  ~a~ ~~  ~ ~z";
      text[at] = static_cast<char>(byte);
      ASSERT_EQ(is_plain_text(text), byte >= ' ' && byte <= '~') << byte << " at " << at;
    }
  }
}

TEST(Text, FixedNumbersKeepTheirZeros) {
  EXPECT_EQ(format_fixed(0.004, 2), "0.00");
  EXPECT_EQ(format_fixed(0.07, 2), "0.07");
  EXPECT_EQ(format_fixed(99.96, 1), "100.0");
  EXPECT_EQ(format_fixed(41.5, 0), "42");
  EXPECT_EQ(format_fixed(-1.26, 1), "-1.3");
  EXPECT_EQ(format_fixed(1e20, 0), "100000000000000000000");
}

TEST(Text, WideCharactersTakeTwoColumns) {
  EXPECT_EQ(display_width("aö数"), 4);
}

TEST(Text, NumbersMustBeWhole) {
  EXPECT_EQ(parse_unsigned("42"), 42);
  EXPECT_EQ(parse_unsigned("0x2a"), 42);
  for (const char* bad : {"", "-1", "4k", "0x", "99999999999999999999"}) {
    EXPECT_EQ(parse_unsigned(bad), std::nullopt) << bad;
  }
}

TEST(Text, SuggestsOnlyCloseWords) {
  constexpr std::array<std::string_view, 2> kWords = {"dso_daddr", "weight"};
  EXPECT_EQ(nearest_word("wieght", kWords), "weight");
  EXPECT_EQ(nearest_word("banana", kWords), std::nullopt);
}

TEST(Text, FormatsQuantities) {
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_count(123), "123");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_duration(12.34e6), "12.3 ms");
  EXPECT_THAT(split(" a, b,,", ','), testing::ElementsAre("a", "b"));
}

}  // namespace
}  // namespace memprof
