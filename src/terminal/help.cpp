#include "terminal/help.h"

#include <fmt/format.h>

#include "query/keys/keys.h"

namespace memprof::terminal {

render::Result help_result(bool is_live, const render::Result* report) {
  std::vector<std::pair<const char*, const char*>> keys = {
      {"Up Down PgUp PgDn", "Move; j and k do too"},
      {"Right or Enter", "Open a row; on the last level, show its source"},
      {"Left", "Close a row"},
      {"i", "The source and instructions of the row's function"},
      {"l", "The layout of the row's structs"},
      {"c", "The row's cache lines that threads fight over"},
      {"a, A", "The advice for the row; all the advice"},
      {"/, n", "Search; search again"},
      {"s", "Sort by other keys"},
      {"f", "Add a filter, as --where does"},
      {"t", "Choose a time range, as --time does"},
      {"e", "The next event, if there are several"},
      {"q, Escape", "Back; from the rows, q quits"}};
  if (is_live)
    keys.insert(keys.end() - 1,
                {{"p", "Pause, or go on"}, {"w", "Save all that was seen as a recording"}});
  render::List list = render::list_of(keys, [](const auto& key) {
    return render::Node{{{"key", key.first}, {"does", key.second}}};
  });
  list.columns = {{"key", "Key"}, {"does", "Does"}};

  std::vector<std::string_view> names;
  for (const query::Key& key : query::all_keys()) names.push_back(key.name);
  render::Paragraph remarks = {
      {"Lost is the share of the time that goes to waiting for memory and to page faults. Cost is "
       "all the time at an access, and [no access] is time at instructions that touch no memory.",
       fmt::format("The keys to sort and filter by: {}.", fmt::join(names, ", "))}};
  if (const render::Value* notes = report != nullptr ? report->root.find("notes") : nullptr) {
    for (const render::Value& note : std::get<render::Value::Array>(notes->data))
      remarks.sentences.push_back("Note: " + text_for_people(note) + ".");
  }
  render::Result result;
  result.root.add("keys", std::move(list)).say(std::move(remarks));
  return result;
}

}  // namespace memprof::terminal
