#pragma once

#include <string>

#include "gate/verdict.h"

namespace memprof::render {

// Each is one page that needs no other file.
std::string diff_html(const analysis::Comparison& comparison);
std::string verdict_html(const gate::Verdict& verdict);

}  // namespace memprof::render
