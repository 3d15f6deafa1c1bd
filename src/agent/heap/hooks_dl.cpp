// Loading and unloading modules.
//
// A module that is loaded with RTLD_DEEPBIND looks for malloc and free in its own dependencies
// first, and dlsym with a handle or RTLD_NEXT may look only there. Either would free blocks behind
// the agent's back. So the agent first points the C library's symbols at its own hooks.

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "agent/core/maps.h"
#include "agent/core/next.h"
#include "agent/core/restrictions.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

void redirect_to_hook(void* editor, const char* name, void* hook) {
  constexpr std::string_view kPrefix = "__libc_";
  const auto leads_to_glibc = [](const char* symbol) {
    return find_after_agent(symbol).module == next().glibc;
  };
  // Only a hook that ends in the C library's function can stand in for it.
  if (!leads_to_glibc(name)) return;
  static_cast<SymbolEditor*>(editor)->redirect(name, hook);
  // With another allocator in front, the hook of __libc_free is the one that does so for free.
  if (std::string_view(name).starts_with(kPrefix) && !leads_to_glibc(name + kPrefix.size())) {
    static_cast<SymbolEditor*>(editor)->redirect(name + kPrefix.size(), hook);
  }
}

/// False if the kernel does not let the symbols be written.
bool follow_direct_bindings() {
  enum State : uint8_t { kUntried, kTrying, kDone, kRefused };
  static constinit std::atomic<State> state = kUntried;
  if (State untried = kUntried; state.compare_exchange_strong(untried, kTrying)) {
    SymbolEditor editor(*next().glibc);
    for_each_hook(redirect_to_hook, &editor);
    state = editor ? kDone : kRefused;
  }
  for (unsigned attempt = 0; state == kTrying && attempt < 10'000; ++attempt) back_off(attempt);
  return state == kDone;
}

[[gnu::noinline]] void before_loading(Lmid_t space, int flags) {
  if (mode() == Mode::kOff) return;
  if ((flags & RTLD_DEEPBIND) == 0 && space == LM_ID_BASE) return;
  // Another namespace gets a C library of its own, which the agent is not in front of.
  if ((space == LM_ID_BASE && follow_direct_bindings()) || mode() != Mode::kTracking) return;
  report_obstacle(wire::Obstacle::kHeapEscapes);
  abandon_heap();
}

[[gnu::noinline]] void before_lookup(const void* handle, const char* name) {
  // Allocators look symbols up while they start, so this must not start the agent.
  if (handle == RTLD_DEFAULT || !is_active()) return;
  constexpr std::array<std::string_view, 5> kNames = {"malloc", "calloc", "realloc", "free",
                                                      "munmap"};
  if (std::ranges::find(kNames, name) != kNames.end()) follow_direct_bindings();
}

/// Calls `visit(module)` for each, with the loader's list locked.
template <class Visit>
void for_each_module(Visit visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* context) {
        (*static_cast<Visit*>(context))(*module);
        return 0;
      },
      &visit);
}

struct ModuleRange {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
};

ModuleRange range_of(const dl_phdr_info& module) {
  ModuleRange range;
  for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const uint64_t start = module.dlpi_addr + segment.p_vaddr;
    range = {std::min(range.start, start), std::max(range.end, start + segment.p_memsz)};
  }
  const uint64_t page = arch::page_bytes();
  return {range.start & -page, (range.end + page - 1) & -page};
}

/// Finds the modules that go during its lifetime. The kernel reports no unmapping, so otherwise
/// their globals would lend their names to whatever comes to lie there.
class UnloadWatch {
 public:
  UnloadWatch() {
    for_each_module([&](const dl_phdr_info&) { ++capacity_; });
    ranges_ = static_cast<ModuleRange*>(map_private(capacity_ * sizeof(ModuleRange)));
    for_each_module([&](const dl_phdr_info& module) {
      if (ranges_ != nullptr && count_ < capacity_) ranges_[count_++] = range_of(module);
    });
  }
  UnloadWatch(const UnloadWatch&) = delete;
  UnloadWatch& operator=(const UnloadWatch&) = delete;
  ~UnloadWatch() {
    if (ranges_ == nullptr) return;
    const std::span ranges(ranges_, count_);
    auto from = ranges.begin();  // Those that stay keep their order.
    for_each_module([&](const dl_phdr_info& module) {
      const auto found =
          std::ranges::find(from, ranges.end(), range_of(module).start, &ModuleRange::start);
      if (found != ranges.end()) (from = found)->end = 0;
    });
    for (const ModuleRange& range : ranges) {
      if (range.end != 0) send_unmapped(before_ns_, range.start, range.end);
    }
    unmap_private(ranges_, capacity_ * sizeof(ModuleRange));
  }

 private:
  uint64_t before_ns_ = monotonic_ns();
  ModuleRange* ranges_ = nullptr;
  size_t capacity_ = 0;
  size_t count_ = 0;
};

}  // namespace

void notice_unloading() {
  static constinit std::atomic<uint64_t> unloads_noticed = 0;
  if (!is_active()) return;
  uint64_t unloads = 0;
  for_each_module([&](const dl_phdr_info& module) { unloads = module.dlpi_subs; });
  if (unloads == unloads_noticed) return;
  const KeepErrno keep;
  forget_frame_rules();
  forget_origins();
  sampling::on_unloaded();
  unloads_noticed = unloads;  // Last, so that another thread does not go on with the old stacks.
}

// The loader knows the RUNPATH, $ORIGIN and RTLD_NEXT that are meant by its caller's address. So
// the next three must end in a jump, which the optimiser makes of a call in that position.

MEMPROF_INTERPOSE void* dlopen(const char* path, int flags) noexcept {
  before_loading(LM_ID_BASE, flags);
  const auto open = next_dlopen.get();
  return open == nullptr ? nullptr : open(path, flags);
}

MEMPROF_INTERPOSE void* dlmopen(Lmid_t space, const char* path, int flags) noexcept {
  before_loading(space, flags);
  const auto open = next_dlmopen.get();
  return open == nullptr ? nullptr : open(space, path, flags);
}

MEMPROF_INTERPOSE void* dlsym(void* handle, const char* name) noexcept {
  before_lookup(handle, name);
  const auto find = next_dlsym.get();
  return find == nullptr ? nullptr : find(handle, name);
}

MEMPROF_INTERPOSE int dlclose(void* handle) noexcept {
  const auto close = next_dlclose.get();
  if (close == nullptr) return -1;
  if (mode() == Mode::kOff) return close(handle);
  const UnloadWatch watch;
  module_list_gate.close();
  const int result = close(handle);
  module_list_gate.reopen();
  notice_unloading();
  return result;
}

}  // namespace memprof::agent
