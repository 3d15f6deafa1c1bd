#include "render/views/script.h"

#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"

namespace memprof::cli {
namespace {

Command::Action define_script(Arguments& arguments) {
  const auto reading = std::make_shared<Reading>();
  reading->add_options(arguments);
  return [reading] {
    const render::Audience audience = audience_of(reading->format);
    const auto profiles = reading->open_all(render::script_detail(audience));
    Output output(reading->output);
    const auto wanted = [&output] { return output.wanted(); };
    output.finish(render::script_result(profiles, reading->filter, audience, wanted),
                  reading->format);
    return kSuccess;
  };
}

const Registration script_command({
    .name = "script",
    .position = 30,
    .summary = "List the samples, one a line, in time order",
    .examples = {"memprof script | less",
                 "memprof script --where object=grid --format csv -o grid.csv"},
    .define = define_script,
});

}  // namespace
}  // namespace memprof::cli
