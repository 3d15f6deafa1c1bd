#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/table/report.h"

namespace memprof::analysis {

/// The samples of an instruction or a line that touched one field of one object.
struct TouchedData {
  query::Identity object;
  query::Identity field;
  uint64_t samples = 0;
  uint64_t cost = 0;
};

struct AnnotatedLine {
  std::string file;  ///< Empty without debug information.
  uint32_t line = 0;
  uint64_t samples = 0;
  uint64_t cost = 0;
  uint64_t call_cost = 0;         ///< Of the samples beneath its calls. It needs -g.
  std::vector<TouchedData> data;  ///< Costliest first.
};

struct AnnotatedInstruction : AnnotatedLine {
  uint64_t address = 0;         ///< In the binary, as objdump shows it.
  query::Identity source_line;  ///< Its file and line; empty without debug information.
  std::string variable;         ///< The stack variable that it accesses, if any.
  std::string text;             ///< Empty if the code was not kept, or is not decoded.
};

struct AnnotatedFunction {
  query::Identity identity;
  std::string module;
  uint64_t start = 0;
  uint64_t samples = 0;
  uint64_t cost = 0;
  /// With all that it calls, if the recording has paths.
  std::optional<uint64_t> inclusive_cost;
  bool has_code = false;             ///< If not, only the sampled instructions are listed.
  std::vector<AnnotatedLine> lines;  ///< Those with samples or calls, by file and line.
  std::vector<AnnotatedInstruction> instructions;
};

struct Annotation {
  query::Report report;                                   ///< For its events and totals.
  std::vector<std::vector<AnnotatedFunction>> functions;  ///< For each table, costliest first.
};

/// At most `top` functions that `wanted` names or is inlined into, or if it is empty the costliest.
/// Throws if samples hit no such function.
Annotation annotate(std::span<const profile::Profile> profiles, const query::Filter& filter,
                    std::string_view wanted, size_t top);

}  // namespace memprof::analysis
