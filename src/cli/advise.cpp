#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "render/views/advice.h"

namespace memprof::cli {
namespace {

int run_advise(const Reading& reading) {
  constexpr size_t kUsualItems = 5;
  const auto profiles = reading.open_all(naming::Detail::kCode);
  const analysis::Consultation consultation(profiles, reading.filter);
  const render::SourceLookup source = source_lookup(reading, profiles.front().name());
  Output(reading.output)
      .finish(render::advice_result(consultation, source,
                                    reading.top_or(reading.for_people() ? kUsualItems : 0)),
              reading.format);
  return kSuccess;
}

Command::Action define_advise(Arguments& arguments) {
  const auto reading = std::make_shared<Reading>();
  reading->shows_waiting = true;
  reading->add_top_option(arguments, "this many items (5)");
  reading->add_source_option(arguments);
  reading->add_options(arguments);
  return [reading] { return run_advise(*reading); };
}

const Registration advise_command({
    .name = "advise",
    .position = 24,
    .summary = "Say what to change, and the most that each change could save",
    .examples = {"memprof record -- ./app && memprof advise",
                 "memprof advise --where sym=solve --format json"},
    .define = define_advise,
});

}  // namespace
}  // namespace memprof::cli
