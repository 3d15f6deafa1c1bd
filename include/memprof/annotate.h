/* Tells memprof what a program's memory is, when to record, and how much work it does.
 *
 * For C and C++, with GCC or Clang. There is nothing to link: outside `memprof record`, each call
 * after a source file's first is a test of one word. Any thread may call these, but not from a
 * signal handler. */

#ifndef MEMPROF_ANNOTATE_H
#define MEMPROF_ANNOTATE_H

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

/* The protocol behind the functions further down. An mmap of no bytes always fails, but at this
 * address memprof's preloaded library answers it with a function. (A weak symbol would not do:
 * some linkers settle it as null.) */
#define MEMPROF_HANDSHAKE_V1 0x6d700001
#define MEMPROF_REQUEST_NAME 1
#define MEMPROF_REQUEST_FORGET 2
#define MEMPROF_REQUEST_PAUSE 3
#define MEMPROF_REQUEST_RESUME 4
#define MEMPROF_REQUEST_BEGIN 5
#define MEMPROF_REQUEST_END 6
#define MEMPROF_REQUEST_WORK 7

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif
static __inline__ void memprof_request(int request, const void* start, size_t size,
                                       const char* name) {
  static size_t answer;
  size_t agent = __atomic_load_n(&answer, __ATOMIC_RELAXED);
  if (agent == (size_t)MAP_FAILED) return;
  if (agent == 0) {
    const int saved_errno = errno;
    agent = (size_t)mmap((void*)MEMPROF_HANDSHAKE_V1, 0, PROT_NONE, MAP_PRIVATE, -1, 0);
    errno = saved_errno;
    __atomic_store_n(&answer, agent, __ATOMIC_RELAXED);
    if (agent == (size_t)MAP_FAILED) return;
  }
  ((void (*)(int, const void*, size_t, const char*))agent)(request, start, size, name);
}
#ifdef __cplusplus
#pragma GCC diagnostic pop
#endif

/* Reports call these `size` bytes `name`, of which 128 bytes are copied. Blocks with one name make
 * one row. A block may lie inside another, such as an object in an arena, up to four deep. The name
 * lasts until it is forgotten or replaced, or the memory is freed or unmapped. */
static __inline__ void memprof_name_block(const void* start, size_t size, const char* name) {
  memprof_request(MEMPROF_REQUEST_NAME, start, size, name);
}

/* Ends the innermost named block that begins at `start`, and any inside it. */
static __inline__ void memprof_forget_block(const void* start) {
  memprof_request(MEMPROF_REQUEST_FORGET, start, 0, "");
}

/* Discards this process's samples, in all its threads, until memprof_resume. Allocations are still
 * followed. Calls do not nest. A forked child starts as its parent was; exec resumes. */
static __inline__ void memprof_pause(void) {
  memprof_request(MEMPROF_REQUEST_PAUSE, "", 0, "");
}

static __inline__ void memprof_resume(void) {
  memprof_request(MEMPROF_REQUEST_RESUME, "", 0, "");
}

/* This thread's samples belong to the region `name`, of which 128 bytes are copied, until it ends
 * or another begins within it. So do those of the process's threads that never begin one
 * themselves. */
static __inline__ void memprof_begin_region(const char* name) {
  memprof_request(MEMPROF_REQUEST_BEGIN, "", 0, name);
}

static __inline__ void memprof_end_region(void) {
  memprof_request(MEMPROF_REQUEST_END, "", 0, "");
}

/* Counts work, in any unit, for this thread's innermost region, or else for the whole run. Costs
 * are then compared for each unit. */
static __inline__ void memprof_add_work(size_t amount) {
  memprof_request(MEMPROF_REQUEST_WORK, "", amount, "");
}

#endif
