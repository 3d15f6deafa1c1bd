#pragma once

#include "gate/verdict.h"
#include "render/writers/result.h"

namespace memprof::render {

Result verdict_result(const gate::Verdict& verdict);

}  // namespace memprof::render
