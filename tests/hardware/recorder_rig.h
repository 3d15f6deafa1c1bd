#pragma once

#include <functional>
#include <thread>

#include "base/file.h"
#include "hardware/rig.h"
#include "record/session.h"
#include "support/profiles.h"

namespace memprof::test {

/// The real recorder, with only the kernel faked.
class Recorder : public Rig {
 protected:
  /// Records a shell that waits while `script` makes things happen in its name.
  void record(const perf::Request& request, const std::function<void(uint32_t)>& script) {
    const TempDir meeting;
    kernel.emplace(machine);
    const std::jthread stage([&](const std::stop_token& stop) {
      while (!read_file(meeting / "pid").value_or("").ends_with('\n')) {
        if (stop.stop_requested()) return;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      const auto pid = static_cast<uint32_t>(std::stoi(*read_file(meeting / "pid")));
      kernel->happen(TaskEvent{TaskEvent::Kind::kExec, monotonic_ns(), pid, pid, 0, 0, "app"});
      script(pid);
      meeting.write("done", "");
    });
    const char* waiting = "cd \"$0\"; echo $$ >pid; until [ -e done ]; do sleep 0.01; done";
    summary = record::record(*kernel, {.output = file,
                                       .request = request,
                                       .command = {"sh", "-c", waiting, meeting.path()},
                                       .heap = false});
  }

  /// A table in which every fourth access is a store, with interrupts that arrive 16 bytes late.
  void use_table(uint32_t pid, int accesses) {
    kernel->happen(Mapping{monotonic_ns(), pid, 0x600000, 0x700000, 0, 3, true, {"/no/table"}}, 1);
    for (int i = 0; i < accesses; ++i) {
      Sample sample = access(i % 4 == 3 ? kL1Store : kRamLoad);
      sample.pid = sample.tid = pid;
      sample.skid_ip = sample.ip + 16;
      kernel->happen(sample);
    }
  }

  std::string file = folder / "memprof.data";
  record::Summary summary;
};

}  // namespace memprof::test
