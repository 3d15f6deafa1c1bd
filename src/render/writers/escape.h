#pragma once

// Names come from programs and recordings. These keep them text wherever they are shown; for a
// terminal, see `printable`.

#include <string>
#include <string_view>

namespace memprof::render {

/// Quoted if need be. Text that a spreadsheet would run as a formula gets an apostrophe before it.
void append_csv_cell(std::string_view text, std::string& out);
/// A code span that is safe in a table, so that it can be no link, mention or markup.
std::string markdown_code(std::string_view text);
/// Prose with its markup characters escaped.
std::string markdown_text(std::string_view text);

}  // namespace memprof::render
