#pragma once

#include <ostream>

#include <gmock/gmock.h>

#include "query/identity/identity.h"

namespace memprof::query {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Identity& identity, std::ostream* out) {
  *out << '"' << identity.label() << '"';
}

}  // namespace memprof::query

namespace memprof::test {

/// Matches a list of identities that have these labels, in order.
template <class... Labels>
auto labelled(const Labels&... labels) {
  return testing::ElementsAre(testing::Property(&query::Identity::label, labels)...);
}

}  // namespace memprof::test
