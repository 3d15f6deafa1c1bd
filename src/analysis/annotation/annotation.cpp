#include "analysis/annotation/annotation.h"

#include <array>
#include <map>
#include <set>

#include "arch/architecture.h"
#include "base/error.h"
#include "base/text.h"
#include "query/identity/namesakes.h"
#include "query/identity/pattern.h"
#include "query/keys/call_path.h"

namespace memprof::analysis {
namespace {

/// The keys of the rows that an annotation is made from.
enum AnnotationKey : size_t { kAtAddress, kOfObject, kOfField, kOnPath };

uint64_t address_in_module(profile::View& view, size_t sample) {
  const profile::FoundSymbol found = view.function_of(sample);
  return found.symbol != nullptr ? found.symbol->start + found.offset : 0;
}

uint64_t address_of(const query::Row& row) {
  return row.identities[kAtAddress].number();
}

/// The samples of one row, beneath calls that a function makes. With recursion there are several.
struct CallsOfRow {
  const query::Row* row = nullptr;
  std::vector<uint64_t> addresses;
};

struct SampledFunction {
  const profile::Profile* profile = nullptr;
  const Module* module = nullptr;
  const Symbol* symbol = nullptr;
  query::Identity identity;
  uint64_t cost = 0;
  uint64_t inclusive_cost = 0;
  std::vector<const query::Row*> rows;
  std::vector<CallsOfRow> calls;

  bool has_inlined(std::string_view wanted) const {
    const auto is_within = [&](uint64_t address) {
      const CodePoint* point = module->point_at(address);
      return point != nullptr && std::ranges::any_of(point->frames, [&](const Frame& frame) {
               return query::is_meant(wanted, frame.function);
             });
    };
    return std::ranges::any_of(rows,
                               [&](const auto* row) { return is_within(address_of(*row)); }) ||
           std::ranges::any_of(calls, [&](const CallsOfRow& made) {
             return std::ranges::any_of(made.addresses, is_within);
           });
  }
};

/// Those that samples hit or passed through, costliest first. Recordings of one binary add up.
std::vector<SampledFunction> sampled_functions(std::span<const query::Row> rows,
                                               std::span<const profile::Profile> profiles) {
  const query::Directory directory(profiles);
  std::map<std::tuple<std::string_view, std::string_view, uint64_t>, SampledFunction> by_place;
  for (const query::Row& row : rows) {
    const profile::Profile& profile = profiles[row.recording];
    const auto& steps = profile.paths()[row.identities[kOnPath].number()].steps;
    for (const profile::PathStep& step : steps) {
      if (query::kind_of(step.function) != query::NameKind::kSymbol) continue;
      const Module& module = profile.names().modules[query::high_of(step.function)];
      const Symbol& symbol = module.symbols[query::low_of(step.function)];
      SampledFunction& function = by_place[{module.file.path, module.file.build_id, symbol.start}];
      if (function.profile == nullptr || &profile < function.profile) {
        std::tie(function.profile, function.module, function.symbol) =
            std::tuple(&profile, &module, &symbol);
        function.identity = directory.of(profile, step.function);
      }
      const bool has_called = !function.calls.empty() && function.calls.back().row == &row;
      if (!has_called && (function.rows.empty() || function.rows.back() != &row)) {
        function.inclusive_cost += row.totals.cost;
      }
      if (&step == steps.data()) {
        function.cost += row.totals.cost;
        function.rows.push_back(&row);
        continue;
      }
      if (!has_called) function.calls.push_back({&row});
      function.calls.back().addresses.push_back(step.address);
    }
  }
  std::vector<SampledFunction> functions;
  functions.reserve(by_place.size());
  for (auto& [place, function] : by_place) functions.push_back(std::move(function));
  std::ranges::stable_sort(functions, std::greater(), [](const SampledFunction& function) {
    return std::pair(function.cost, function.inclusive_cost);
  });
  return functions;
}

/// Keeps the best matches for `wanted`: its exact name, else its label or a glob, else a short
/// name, else where it is inlined.
void keep_wanted(std::vector<SampledFunction>& functions, std::string_view wanted) {
  using Test = std::function<bool(const SampledFunction&)>;
  for (const Test& matches :
       {Test([&](const auto& function) { return function.symbol->name == wanted; }),
        Test([&](const auto& function) { return query::matches(wanted, function.identity); }),
        Test([&](const auto& function) { return query::is_meant(wanted, function.symbol->name); }),
        Test([&](const auto& function) { return function.has_inlined(wanted); })}) {
    if (std::ranges::none_of(functions, matches)) continue;
    std::erase_if(functions, std::not_fn(matches));
    return;
  }
  functions.clear();
}

void add_touch(AnnotatedLine& line, const query::Row& row) {
  line.samples += row.totals.samples;
  line.cost += row.totals.cost;
  const query::Identity& object = row.identities[kOfObject];
  if (object.is(query::Word::kNoAccess) || object.is(query::Word::kNotApplicable)) return;
  line.data.push_back({object, row.identities[kOfField], row.totals.samples, row.totals.cost});
}

void rank_touches(AnnotatedLine& line) {
  std::map<std::array<query::Identity, 2>, TouchedData, query::ShownOrder> sums;
  for (const TouchedData& data : line.data) {
    TouchedData& sum = sums[{data.object, data.field}];
    sum = {data.object, data.field, sum.samples + data.samples, sum.cost + data.cost};
  }
  line.data.clear();
  for (auto& [touched, sum] : sums) line.data.push_back(std::move(sum));
  std::ranges::stable_sort(line.data, std::greater(), &TouchedData::cost);
}

void describe_instruction(AnnotatedInstruction& instruction, const Module& module,
                          const FunctionCode* code) {
  const CodePoint* point = module.point_at(instruction.address);
  if (point != nullptr) instruction.variable = point->variable;
  if (const Frame* frame = point != nullptr ? query::blamed_frame(*point) : nullptr) {
    instruction.file = frame->file;
    instruction.line = frame->line;
  } else if (const LineRow* row = code != nullptr ? code->line_at(instruction.address) : nullptr) {
    instruction.file = row->file;
    instruction.line = row->line;
  }
}

/// Most of these lines have no samples, so a Directory does not know them.
void name_lines(std::span<AnnotatedInstruction> instructions) {
  HashMap<std::pair<std::string_view, uint32_t>, size_t> indices;
  std::vector<query::Identity> lines;
  for (const AnnotatedInstruction& one : instructions) {
    if (one.file.empty() || !indices.try_emplace({one.file, one.line}, lines.size()).second)
      continue;
    lines.emplace_back(query::Parts{
        .kind = query::Parts::Kind::kLine, .number = one.line, .origin = {.file = one.file}});
  }
  query::tell_apart(lines);
  for (AnnotatedInstruction& one : instructions) {
    if (!one.file.empty()) one.source_line = lines[indices.at({one.file, one.line})];
  }
}

using Instructions = std::map<uint64_t, AnnotatedInstruction>;
using AnnotatedLines = std::map<std::pair<std::string, uint32_t>, AnnotatedLine>;

/// A path has a call's last byte. A sample counts once at a call or a line, however deep it
/// recurses.
void add_call_costs(const SampledFunction& sampled, Instructions& instructions,
                    AnnotatedLines& lines) {
  for (const auto& [row, addresses] : sampled.calls) {
    std::set<AnnotatedLine*> places;
    for (const uint64_t address : addresses) {
      AnnotatedInstruction& call = std::prev(instructions.upper_bound(address))->second;
      places.insert(&call);
      if (!call.file.empty()) places.insert(&lines[{call.file, call.line}]);
    }
    for (AnnotatedLine* place : places) place->call_cost += row->totals.cost;
  }
}

AnnotatedFunction annotate_function(const SampledFunction& sampled) {
  const FunctionCode* code = sampled.module->code_at(sampled.symbol->start);
  AnnotatedFunction function{sampled.identity, sampled.module->file.path, sampled.symbol->start};
  const auto* architecture = arch::for_name(sampled.profile->run().machine.architecture);
  function.has_code = code != nullptr && architecture != nullptr;
  if (query::has_call_paths({sampled.profile, 1})) function.inclusive_cost = sampled.inclusive_cost;
  Instructions instructions;
  if (function.has_code) {
    for (auto& one : architecture->disassemble(code->bytes, code->start)) {
      instructions[one.address].text = std::move(one.text);
    }
  }
  for (const query::Row* row : sampled.rows) add_touch(instructions[address_of(*row)], *row);
  for (const CallsOfRow& made : sampled.calls) {
    for (const uint64_t address : made.addresses) {
      if (!function.has_code || instructions.upper_bound(address) == instructions.begin())
        instructions.try_emplace(address);
    }
  }
  for (auto& [address, instruction] : instructions) {
    instruction.address = address;
    describe_instruction(instruction, *sampled.module, code);
    rank_touches(instruction);
  }
  AnnotatedLines lines;
  add_call_costs(sampled, instructions, lines);
  for (const auto& [address, instruction] : instructions)
    function.instructions.push_back(instruction);
  name_lines(function.instructions);

  for (const query::Row* row : sampled.rows) {
    function.samples += row->totals.samples;
    function.cost += row->totals.cost;
    const AnnotatedInstruction& instruction = instructions[address_of(*row)];
    if (!instruction.file.empty()) add_touch(lines[{instruction.file, instruction.line}], *row);
  }
  for (auto& [place, line] : lines) {
    std::tie(line.file, line.line) = place;
    rank_touches(line);
    function.lines.push_back(std::move(line));
  }
  return function;
}

}  // namespace

Annotation annotate(std::span<const profile::Profile> profiles, const query::Filter& filter,
                    std::string_view wanted, size_t top) {
  static constexpr query::Key kAddressKey =
      query::number_key<address_in_module>(profile::kCodeColumns, naming::Detail::kCode);
  const query::Keys keys = {&kAddressKey, &query::key_named("object"), &query::key_named("field"),
                            &query::path_number_key()};
  Annotation result{
      query::build_report(profiles, {.keys = keys, .filter = filter, .recordings_apart = true})};
  std::vector<std::string_view> known;
  for (const query::Table& table : result.report.tables) {
    const std::vector<query::Row> rows = table.rows.all();
    std::vector<SampledFunction> sampled = sampled_functions(rows, profiles);
    for (const SampledFunction& function : sampled) known.push_back(function.symbol->name);
    if (!wanted.empty()) keep_wanted(sampled, wanted);
    sampled.resize(std::min(sampled.size(), top));
    std::ranges::transform(sampled, std::back_inserter(result.functions.emplace_back()),
                           annotate_function);
  }
  if (!wanted.empty() &&
      std::ranges::all_of(result.functions, [](auto& list) { return list.empty(); })) {
    fail("no sample is in a function named '{}'; {}", wanted,
         query::suggest_name(wanted, known,
                             "`memprof report --sort sym` lists those that have some"));
  }
  return result;
}

}  // namespace memprof::analysis
