#pragma once

#include "render/writers/result.h"

namespace memprof::terminal {

/// The keys, and then the notes of `report`, if there is one yet.
render::Result help_result(bool is_live, const render::Result* report);

}  // namespace memprof::terminal
