#pragma once

#include <string>
#include <vector>

#include "query/table/report.h"

namespace memprof::render {

/// The sentences above a table: what was sampled, how sure its addresses are, and what is missing.
std::vector<std::string> table_header(const query::Report& report, const query::Table& table);

/// For a report without samples: the cause, and the remedy.
std::string why_empty(const query::Report& report);

/// "Object / Field"
std::string joined_headings(const query::Keys& keys);

/// "none lost", or each kind of loss with its count.
std::string describe_losses(const Losses& lost);

/// "cycles" or "ns".
std::string_view latency_unit_name(const Event& event);

}  // namespace memprof::render
