// The agent cannot export these names: programs test weak references to them to learn which
// allocator they have. So it rebinds them, and only where a library defines them.

#include "agent/heap/allocator_extras.h"

#include <array>
#include <utility>

#include "agent/core/next.h"
#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

/// By their first arguments: (size), (count, size), (block, size) and (block). Any others are
/// passed on.
enum class Shape : uint8_t { kAllocates, kAllocatesArray, kResizes, kReleases };

struct Extra {
  const char* name;
  Shape shape;
};

constexpr Extra kExtras[] = {
    {"mallocx", Shape::kAllocates},
    {"tc_malloc", Shape::kAllocates},
    {"mi_malloc", Shape::kAllocates},
    {"rallocx", Shape::kResizes},
    {"tc_realloc", Shape::kResizes},
    {"mi_realloc", Shape::kResizes},
    {"dallocx", Shape::kReleases},
    {"sdallocx", Shape::kReleases},
    {"free_sized", Shape::kReleases},
    {"free_aligned_sized", Shape::kReleases},
    {"cfree", Shape::kReleases},
    {"tc_free", Shape::kReleases},
    {"tc_free_sized", Shape::kReleases},
    {"tc_cfree", Shape::kReleases},
    {"mi_free", Shape::kReleases},
    {"mi_free_size", Shape::kReleases},
    {"mi_zalloc", Shape::kAllocates},
    {"mi_malloc_small", Shape::kAllocates},
    {"mi_malloc_aligned", Shape::kAllocates},
    {"mi_zalloc_aligned", Shape::kAllocates},
    {"mi_calloc", Shape::kAllocatesArray},
    {"mi_mallocn", Shape::kAllocatesArray},
    {"tc_calloc", Shape::kAllocatesArray},
    {"mi_realloc_aligned", Shape::kResizes},
    {"mi_free_aligned", Shape::kReleases},
};

using ExtraFunction = void*(uint64_t, uint64_t, uint64_t);
constinit std::array<ExtraFunction*, std::size(kExtras)> real_extras = {};

[[gnu::noinline]] void* call_extra(size_t index, const arch::FrameRegisters& call, uint64_t first,
                                   uint64_t second, uint64_t third) {
  const Shape shape = kExtras[index].shape;
  const auto* old = reinterpret_cast<void*>(first);
  const auto* caller = reinterpret_cast<void*>(call.ip);
  if (shape == Shape::kReleases) {
    release(old, caller, [&] { real_extras[index](first, second, third); });
    return nullptr;
  }
  if (shape == Shape::kResizes) release(old, caller, [] {});
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  void* block = real_extras[index](first, second, third);
  const uint64_t count = shape == Shape::kAllocatesArray ? second : 1;
  hook.allocated(block, shape == Shape::kResizes ? second : first * count, origin);
  return block;
}

template <size_t Index>
void* extra_hook(uint64_t first, uint64_t second, uint64_t third) {
  return call_extra(Index, MEMPROF_CALLER(), first, second, third);
}

template <size_t... Indices>
constexpr auto extra_hooks(std::index_sequence<Indices...> /*indices*/) {
  return std::array{&extra_hook<Indices>...};
}

}  // namespace

void follow_allocator_extras() {
  constexpr auto kHooks = extra_hooks(std::make_index_sequence<std::size(kExtras)>());
  for (size_t i = 0; i < kHooks.size(); ++i) {
    const ExportedSymbol found = find_after_agent(kExtras[i].name);
    if (found.symbol == nullptr || found.module == next().glibc) continue;
    const link_map& allocator = *found.module;
    if (&allocator != next().allocator) has_second_allocator = true;
    const SymbolEditor editor(allocator);
    void* real = found.address();
    real_extras[i] = reinterpret_cast<ExtraFunction*>(real);
    editor.redirect(kExtras[i].name, reinterpret_cast<void*>(kHooks[i]));
    rebind_references(real, reinterpret_cast<void*>(kHooks[i]), allocator);
  }
}

}  // namespace memprof::agent
