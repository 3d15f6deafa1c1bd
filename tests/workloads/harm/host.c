// A C program with plug-ins and with threads that pthread_create did not start.

#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <threads.h>
#include <time.h>

#include "scenario.h"

typedef void Function(void*);

static Function* find(void* module, const char* name) {
  REQUIRE(module != NULL);
  Function* function = NULL;
  *(void**)&function = dlsym(module, name);
  REQUIRE(function != NULL);
  return function;
}

/// Found only through this program's RUNPATH.
static void own_operators(char** unused) {
  (void)unused;
  find(dlopen("harm_operators.so", RTLD_NOW), "run")(NULL);
  // RTLD_NEXT counts from this program, and not from a library in between.
  REQUIRE(dlsym(RTLD_NEXT, "free") == dlsym(RTLD_DEFAULT, "free"));
}

enum { kBlockBytes = 1 << 16 };

static __attribute__((noinline)) void* make_old_block(void) {
  return memset(malloc(kBlockBytes), 1, kBlockBytes);
}

/// The plug-in frees the host's block, and then works on one of its own at the same address.
static void hand_over(void* plugin) {
  Function* discard = find(plugin, "discard");
  Function* run = find(plugin, "run_first");
  discard(make_old_block());
  run(NULL);
}

static void deep_binding(char** unused) {
  (void)unused;
  hand_over(dlopen("harm_first.so", RTLD_LAZY | RTLD_DEEPBIND));
}

static void other_namespace(char** unused) {
  (void)unused;
  void* plugin = dlmopen(LM_ID_NEWLM, "harm_first.so", RTLD_NOW);
  Function* use = find(plugin, "use");
  void* volatile block = make_old_block();
  use(block);
}

// NOLINTBEGIN(readability-identifier-naming)
void* __libc_malloc(size_t size);
void __libc_free(void* block);
// NOLINTEND(readability-identifier-naming)

static void prefixed_names(char** unused) {
  (void)unused;
  Function* use = find(dlopen("harm_first.so", RTLD_NOW), "use");
  __libc_free(make_old_block());
  use(memset(__libc_malloc(kBlockBytes), 0, kBlockBytes));
  say("done\n");
}

static void library_handle(char** unused) {
  (void)unused;
  void* library = dlopen("harm_first.so", RTLD_NOW);
  Function* use = find(library, "use");
  Function* release = find(library, "free");
  void* (*allocate)(size_t) = NULL;
  *(void**)&allocate = dlsym(library, "malloc");
  release(make_old_block());
  use(memset(allocate(kBlockBytes), 0, kBlockBytes));
  say("done\n");
}

__attribute__((weak)) void* mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void* block, size_t size, int flags);

static void jemalloc_names(char** unused) {
  (void)unused;
  if (mallocx == NULL) _exit(CANNOT_RUN);
  Function* use = find(dlopen("harm_first.so", RTLD_NOW), "use");
  sdallocx(make_old_block(), kBlockBytes, 0);
  use(memset(mallocx(kBlockBytes, 0), 0, kBlockBytes));
  say("done\n");
}

/// Two plug-ins with the same code take turns at one address. The first is unloaded by a dlclose
/// that no preloaded library can come before.
static void replaced_plugin(char** unused) {
  (void)unused;
  void* library = dlopen("libm.so.6", RTLD_NOW);
  int (*unload)(void*) = NULL;
  *(void**)&unload = dlsym(library, "dlclose");
  if (unload == NULL) unload = dlclose;
  const char* const names[][2] = {{"harm_first.so", "run_first"}, {"harm_later.so", "run_later"}};
  for (volatile int i = 0; i < 2; i = i + 1) {
    void* plugin = dlopen(names[i][0], RTLD_NOW);
    find(plugin, names[i][1])(NULL);
    unload(plugin);
  }
}

enum { kBlocks = 50000 };
static void* blocks[kBlocks];
static sem_t freed;

static int free_all(void* unused) {
  (void)unused;
  for (int i = 0; i < kBlocks; ++i) free(blocks[i]);
  sem_post(&freed);
  return -7;
}

static void free_on_expiry(union sigval value) {
  free_all(value.sival_ptr);
}

static void foreign_threads(char** unused) {
  (void)unused;
  sem_init(&freed, 0, 0);
  for (int i = 0; i < kBlocks; ++i) blocks[i] = malloc(32);
  thrd_t thread;
  int result = 0;
  REQUIRE(thrd_create(&thread, free_all, NULL) == thrd_success);
  REQUIRE(thrd_join(thread, &result) == thrd_success && result == -7 && sem_wait(&freed) == 0);

  for (int i = 0; i < kBlocks; ++i) blocks[i] = malloc(32);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = free_on_expiry};
  timer_t timer;
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
  sem_wait(&freed);

  // A chunk for each release would show as shared memory.
  FILE* status = fopen("/proc/self/status", "r");
  long kilobytes = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "RssShmem: %ld", &kilobytes);
  say(kilobytes < 64 << 10 ? "little shared memory\n" : "much shared memory\n");
}

int main(int argc, char** argv) {
  SCENARIO(own_operators);
  SCENARIO(deep_binding);
  SCENARIO(other_namespace);
  SCENARIO(prefixed_names);
  SCENARIO(library_handle);
  SCENARIO(jemalloc_names);
  SCENARIO(replaced_plugin);
  SCENARIO(foreign_threads);
  return 2;
}
