#include "render/wording/empty_cause.h"

namespace memprof::render {

std::string_view describe_empty_cause(EmptyCause cause) {
  switch (cause) {
    case EmptyCause::kNone:
    case EmptyCause::kTooShort:
      break;
    case EmptyCause::kAsleep:
      return "the program was asleep, or waiting for input; record it while it has work to do";
    case EmptyCause::kInKernel:
      return "the program ran only in the kernel, which was not sampled; `perf record` as root "
             "shows that time";
    case EmptyCause::kDelay:
      return "the run ended before the delay did; give -D a shorter time, or drop it";
    case EmptyCause::kOtherCpus:
      return "the program did not run on the CPUs given to -C; drop -C, or pin the program to them "
             "with taskset";
    case EmptyCause::kChildren:
      return "the process only waits for children that it had already, and -p does not follow "
             "those; add --descendants";
    case EmptyCause::kSetId:
      return "the program is set-uid or set-gid, and the kernel stops sampling a program that "
             "changes its user or group; record a copy without those bits, or run memprof as its "
             "owner";
    case EmptyCause::kFileCapabilities:
      return "the program has file capabilities, and the kernel stops sampling a program that "
             "gains privileges; record a plain copy of it, or run memprof as root";
    case EmptyCause::kUnreadable:
      return "you may run the program's file but not read it, so the kernel does not let you "
             "sample it; make it readable with chmod +r";
    case EmptyCause::kHidden:
      return "the kernel did not let memprof see the code that ran, as happens once a set-uid "
             "program or one with file capabilities is started; record a plain copy of that";
    case EmptyCause::kNoAgent:
      return "the agent could not sample the code that ran; use --source timer";
    case EmptyCause::kLowRate:
      return "the run ended before a sample was due; give -F a higher rate, or -c a smaller period";
    case EmptyCause::kNoSuchEvent:
      return "the program ran, but the sampled event did not occur; lower --ldlat, drop -e and -t, "
             "or use --source timer";
    case EmptyCause::kOtherOperation:
      return "none was of the operation given to -t; drop -t";
    case EmptyCause::kPaused:
      return "the program had paused the recording through annotate.h; have it resume before the "
             "work that matters";
    case EmptyCause::kLost:
      return "all were lost; enlarge the ring with -m, or sample less often with -F or -c";
  }
  return "the run was too short; record a longer run, or sample more often with -F";
}

}  // namespace memprof::render
