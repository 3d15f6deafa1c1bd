#include "perf/hardware.h"

#include "perf/refusal.h"

namespace memprof::perf {

Plan plan_hardware(Kernel&, const Request&, const Target&, const perf_event_attr&) {
  throw Unavailable("PEBS and IBS are not supported yet", "use --source timer");
}

}  // namespace memprof::perf
