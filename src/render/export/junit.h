#pragma once

#include <string>

#include "gate/verdict.h"

namespace memprof::render {

/// A test case for each finding. An inconclusive one is an error, not a failure; it is skipped if
/// it is only open because a regression ended the runs.
std::string verdict_junit(const gate::Verdict& verdict);

}  // namespace memprof::render
