#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/process.h"
#include "support/paths.h"

namespace memprof::test {

/// A source file of tests/workloads/naming, which tests build in many ways.
std::string naming_source(std::string_view name);
/// Runs a shell script in `folder`, and throws with its output if it fails.
std::string must_run(const std::string& script, const TempDir& folder);
/// How a process that has gone would have reported mapping the file.
Mapping mapping_of_file(const std::string& path);
/// The address that `nm` gives a symbol, by its mangled name.
uint64_t address_by_nm(const std::string& path, std::string_view symbol);

}  // namespace memprof::test
