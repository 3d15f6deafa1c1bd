#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/error.h"
#include "base/text.h"
#include "gate/budget.h"

namespace memprof::gate {
namespace {

struct BoundWord {
  std::string_view word;
  Bound::Kind kind;
  double percentile = 0;
};

constexpr auto kBoundWords = std::to_array<BoundWord>({{"max_growth", Bound::Kind::kGrowth},
                                                       {"max_share", Bound::Kind::kShare},
                                                       {"max_locked", Bound::Kind::kLocked},
                                                       {"max_remote", Bound::Kind::kRemote},
                                                       {"max_cost", Bound::Kind::kCost},
                                                       {"max_waiting", Bound::Kind::kWaiting},
                                                       {"max_p50", Bound::Kind::kLatency, 50},
                                                       {"max_p90", Bound::Kind::kLatency, 90},
                                                       {"max_p99", Bound::Kind::kLatency, 99}});

constexpr auto kSettingWords = std::to_array<std::string_view>(
    {"max_growth", "ignore_below", "sort", "no_false_sharing", "limit"});

struct UnitWord {
  std::string_view word;
  std::string_view unit;
  double size = 1;
};

constexpr auto kUnitWords = std::to_array<UnitWord>({{"%", "%", 0.01},
                                                     {"ns", "ns"},
                                                     {"us", "ns", 1e3},
                                                     {"µs", "ns", 1e3},
                                                     {"ms", "ns", 1e6},
                                                     {"s", "ns", 1e9},
                                                     {"cyc", "cycles"},
                                                     {"cycles", "cycles"},
                                                     {"faults", "faults"},
                                                     {"events", "events"}});

/// One `word = value` of the file.
struct Entry {
  std::string_view word;
  const toml::node& value;
  std::string place;

  [[noreturn]] void reject(std::string_view wanted) const {
    const auto text = value.value_exact<std::string>();
    fail("{}: {}{} will not do; write {}", place, word,
         text ? fmt::format(" = \"{}\"", *text) : "'s value", wanted);
  }

  [[noreturn]] void reject_word(std::span<const std::string_view> words) const {
    if (const auto nearest = nearest_word(word, words)) {
      fail("{}: unknown key '{}'; did you mean '{}'?", place, word, *nearest);
    }
    fail("{}: unknown key '{}'; the keys here are {}", place, word, fmt::join(words, ", "));
  }

  bool flag() const {
    if (!value.is_boolean()) reject("true or false, without quotes");
    return value.as_boolean()->get();
  }

  /// A bare number is refused: 0.5 could be a half, or half a percent.
  std::pair<double, std::string_view> quantity(std::initializer_list<std::string_view> units,
                                               std::string_view example) const {
    const std::string whole = value.value_exact<std::string>().value_or("");
    std::string_view text = trim(whole);
    // memprof prints a limit on growth with its sign.
    if (text.starts_with('+')) text = trim(text.substr(1));
    double number = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
    const auto* unit = std::ranges::find(kUnitWords, trim({rest, text.end()}), &UnitWord::word);
    if (error != std::errc() || !(number >= 0 && number < 1e24) || unit == kUnitWords.end() ||
        std::ranges::find(units, unit->unit) == units.end()) {
      reject(
          fmt::format("a number with its unit, in quotes and without commas, as in {}", example));
    }
    return {number * unit->size, unit->unit};
  }

  double fraction() const { return quantity({"%"}, R"("15%" or "2.5%")").first; }
  double share() const {
    if (fraction() > 1) reject(R"(a share of at most "100%")");
    return fraction();
  }
};

/// In the order of the file.
std::vector<Entry> entries_of(const toml::table& table, const std::string& name) {
  std::vector<std::pair<const toml::key*, const toml::node*>> items;
  for (const auto& [key, value] : table) items.emplace_back(&key, &value);
  std::ranges::stable_sort(items, {},
                           [](const auto& item) { return item.first->source().begin.line; });
  std::vector<Entry> entries;
  entries.reserve(items.size());
  for (const auto& [key, value] : items) {
    entries.push_back({key->str(), *value, fmt::format("{}:{}", name, key->source().begin.line)});
  }
  return entries;
}

Bound read_bound(const Entry& entry, const BoundWord& word) {
  Bound bound = {word.kind, std::string(word.word), entry.place};
  bound.percentile = word.percentile;
  if (word.kind == Bound::Kind::kCost) {
    std::tie(bound.most, bound.unit) =
        entry.quantity({"ns", "cycles", "faults", "events"}, R"("120ms" or "5e9 cycles")");
  } else if (word.kind == Bound::Kind::kWaiting) {
    std::tie(bound.most, bound.unit) = entry.quantity({"%", "ns", "cycles"}, R"("20%" or "120ms")");
    if (bound.unit == "%") std::tie(bound.most, bound.unit) = std::pair(entry.share(), "");
  } else if (word.kind == Bound::Kind::kLatency) {
    std::tie(bound.most, bound.unit) = entry.quantity({"ns", "cycles"}, R"("150ns" or "400cyc")");
  } else {
    bound.most = word.kind == Bound::Kind::kGrowth ? entry.fraction() : entry.share();
  }
  return bound;
}

void read_limit_entry(const Entry& entry, Limit& limit) {
  const auto* bound = std::ranges::find(kBoundWords, entry.word, &BoundWord::word);
  const auto keys = query::all_keys();
  const auto key = std::ranges::find(keys, entry.word, &query::Key::name);
  if (bound != kBoundWords.end()) {
    limit.bounds.push_back(read_bound(entry, *bound));
  } else if (entry.word == "optional") {
    limit.optional = entry.flag();
  } else if (key != keys.end()) {
    if (!entry.value.is_string()) entry.reject(R"(one label or glob in quotes, as in "grid*")");
    const size_t at = std::ranges::lower_bound(limit.keys, &*key) - limit.keys.begin();
    limit.keys.insert(limit.keys.begin() + static_cast<ptrdiff_t>(at), &*key);
    limit.patterns.emplace(limit.patterns.begin() + static_cast<ptrdiff_t>(at),
                           trim(entry.value.as_string()->get()));
  } else if (std::ranges::find(kSettingWords, entry.word) != kSettingWords.end()) {
    fail("{}: {} is for the whole budget; move it above the first [[limit]]", entry.place,
         entry.word);
  } else {
    std::vector<std::string_view> words = {"optional"};
    for (const BoundWord& one : kBoundWords) words.push_back(one.word);
    for (const query::Key& one : keys) words.push_back(one.name);
    entry.reject_word(words);
  }
}

std::vector<Limit> read_limits(const Entry& entry, const std::string& name) {
  const toml::array* tables = entry.value.as_array();
  if (tables == nullptr || !(tables->empty() || tables->is_array_of_tables())) {
    entry.reject("[[limit]], with two brackets, above each limit");
  }
  if (tables->size() > kMaxBudgetLimits) {
    fail("{} has over {} limits; join some with globs", name, kMaxBudgetLimits);
  }
  std::vector<Limit> limits;
  for (const toml::node& table : *tables) {
    Limit& limit = limits.emplace_back();
    limit.place = fmt::format("{}:{}", name, table.source().begin.line);
    for (const Entry& one : entries_of(*table.as_table(), name)) read_limit_entry(one, limit);
    if (limit.bounds.empty()) {
      fail(R"({}: this limit sets no maximum; add one, as in max_share = "30%")", limit.place);
    }
  }
  return limits;
}

void read_setting(const Entry& entry, const std::string& name, Budget& budget) {
  if (entry.word == "max_growth") {
    budget.max_growth = entry.fraction();
    budget.growth_place = entry.place;
  } else if (entry.word == "ignore_below") {
    budget.ignore_below = entry.share();
  } else if (entry.word == "no_false_sharing") {
    if (entry.flag()) budget.sharing_place = entry.place;
  } else if (entry.word == "limit") {
    budget.limits = read_limits(entry, name);
  } else if (entry.word == "sort") {
    if (!entry.value.is_string()) entry.reject(R"(keys in quotes, as in "object,sym")");
    try {
      budget.sort = query::parse_keys(entry.value.as_string()->get());
    } catch (const UsageError& error) {
      fail("{}: {}", entry.place, error.what());
    }
  } else if (std::ranges::find(kBoundWords, entry.word, &BoundWord::word) != kBoundWords.end()) {
    fail("{}: {} belongs to a limit; put a line [[limit]] above it", entry.place, entry.word);
  } else {
    entry.reject_word(kSettingWords);
  }
}

/// The library bounds the nesting of values, but recurses once for each part of a dotted key.
void check_budget_size(std::string_view bytes, const std::string& name) {
  static_assert(TOML_MAX_NESTED_VALUES == kMaxBudgetDepth);
  if (bytes.size() > kMaxBudgetBytes) {
    fail("{} is over {}, too large for a budget; check that it is the right file", name,
         format_bytes(kMaxBudgetBytes));
  }
  size_t line = 1;
  size_t dots = 0;
  for (const char letter : bytes) {
    if (letter == '\n') {
      ++line;
      dots = 0;
    } else if (letter == '.' && ++dots >= kMaxBudgetDepth) {
      fail("{}:{}: the line has {} dots or more; shorten it", name, line, kMaxBudgetDepth);
    }
  }
}

/// "in max_growth: ", if the line has the look of a setting.
std::string key_on_line(std::string_view bytes, size_t number) {
  for (; number > 1 && bytes.find('\n') != std::string_view::npos; --number)
    bytes.remove_prefix(bytes.find('\n') + 1);
  const size_t end = bytes.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_ \t");
  const bool is_setting = end != std::string_view::npos &&
                          (bytes[end] == '=' || bytes[end] == ':') &&
                          !trim(bytes.substr(0, end)).empty();
  return is_setting ? fmt::format("in {}: ", trim(bytes.substr(0, end))) : "";
}

}  // namespace

Budget parse_budget(std::string_view bytes, const std::string& name) {
  check_budget_size(bytes, name);
  toml::table root;
  try {
    root = toml::parse(bytes);
  } catch (const toml::parse_error& error) {
    fail(R"({}:{}: {}{}; a budget is TOML in UTF-8, with lines such as max_growth = "15%")", name,
         error.source().begin.line, key_on_line(bytes, error.source().begin.line),
         error.description());
  }
  Budget budget;
  for (const Entry& entry : entries_of(root, name)) read_setting(entry, name, budget);
  return budget;
}

}  // namespace memprof::gate
