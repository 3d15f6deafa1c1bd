/* Tells memprof what a program's memory is, and when to record.
 *
 * For C and C++, with GCC or Clang. There is nothing to link: outside `memprof record`, each call
 * is a test of one pointer. Any thread may call these, but not from a signal handler. */

#ifndef MEMPROF_ANNOTATE_H
#define MEMPROF_ANNOTATE_H

#include <stddef.h>

/* The protocol behind the functions below. */
#define MEMPROF_REQUEST_NAME 1
#define MEMPROF_REQUEST_FORGET 2
#define MEMPROF_REQUEST_PAUSE 3
#define MEMPROF_REQUEST_RESUME 4

#ifndef MEMPROF_REQUESTS_ONLY
#ifdef __cplusplus
extern "C" {
#endif

/* Defined by the library that `memprof record` preloads. */
__attribute__((weak, visibility("default"))) void memprof_request_v1(int request, const void* start,
                                                                     size_t size, const char* name);

static __inline__ void memprof_request(int request, const void* start, size_t size,
                                       const char* name) {
  void (*agent)(int, const void*, size_t, const char*);
#if defined(__x86_64__) && !defined(__PIC__)
  /* Position-dependent code would have the linker settle the address, as null. */
  __asm__(
      ".weak memprof_request_v1\n\t"
      "{movq memprof_request_v1@GOTPCREL(%%rip), %0|mov %0, memprof_request_v1@GOTPCREL[rip]}"
      : "=r"(agent));
#else
  agent = memprof_request_v1;
#endif
  if (agent) agent(request, start, size, name);
}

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

#ifdef __cplusplus
}
#endif
#endif
#endif
