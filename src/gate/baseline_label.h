#pragma once

#include <string_view>

#include "query/identity/identity.h"
#include "query/keys/keys.h"

namespace memprof::gate {

/// A baseline stores short labels, so this is the one place that reads a label back. The result has
/// that very label, and as many of its parts as matching needs: what moves between builds, and the
/// name of the binary.
query::Identity read_short_label(const query::Key& key, std::string_view label);

}  // namespace memprof::gate
