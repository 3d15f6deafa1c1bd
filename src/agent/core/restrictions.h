#pragma once

// What the agent does when the program restricts itself. It cannot know what a seccomp filter will
// allow, or how much of a memory limit the program needs. So it stands down: it stops its timers,
// gives its memory back, and from then on only passes calls through. The process's blocks lose
// their names, since their releases would go unseen.

#include <cstdint>
#include <optional>

#include "agent/wire/obstacle.h"

namespace memprof::agent {

/// Tells the recorder, if there is one. `path` is the program concerned, if it is not this one.
void report_obstacle(wire::Obstacle obstacle, const char* path = nullptr);

void stand_down(wire::Obstacle obstacle);
/// The same, and the agent makes no system call again, nor goes into the programs that follow.
void stand_down_for_good(wire::Obstacle obstacle);

/// Fits the agent into the process's present limits on memory, or stands down.
void adapt_to_memory_limit();
/// The same for the limit on pending signals, which counts timers too.
void adapt_to_signal_limit();
/// Before mlockall, which counts and pins the agent's memory with the program's.
void adapt_to_locking();

/// What keeps the agent out of any program that this process starts now. Safe after vfork.
std::optional<wire::Obstacle> obstacle_to_children();

}  // namespace memprof::agent
