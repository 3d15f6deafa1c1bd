// operator new and delete. The C++ library's call malloc and free, where the agent sees them, so
// it only passes those on, as it does a library's replacements. jemalloc's and tcmalloc's are
// malloc and free under other names, and the agent calls them by the plain ones. No exception ever
// crosses a Hook: after a failure the next operator starts afresh.
//
// A C program has no such operators. The agent then hides its own from the loader, so that a
// plug-in binds to those that it brings along, as it would alone.

#include <cstdlib>
#include <new>
#include <optional>

#include "agent/core/next.h"
#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

using Align = std::align_val_t;
using Nothrow = const std::nothrow_t&;

// X(mangled name, operator, (parameters), (arguments), alignment)
#define MEMPROF_NEW_FORMS(X, prefix, op)                                                 \
  X(prefix##m, op, (size_t n), (n), Align{})                                             \
  X(prefix##mRKSt9nothrow_t, op, (size_t n, Nothrow t) noexcept, (n, t), Align{})        \
  X(prefix##mSt11align_val_t, op, (size_t n, Align a), (n, a), a)                        \
  X(prefix##mSt11align_val_tRKSt9nothrow_t, op, (size_t n, Align a, Nothrow t) noexcept, \
    (n, a, t), a)
#define MEMPROF_DELETE_FORMS(X, prefix, op)                                  \
  X(prefix##Pv, op, (void* p), (p))                                          \
  X(prefix##Pvm, op, (void* p, size_t n), (p, n))                            \
  X(prefix##PvRKSt9nothrow_t, op, (void* p, Nothrow t), (p, t))              \
  X(prefix##PvSt11align_val_t, op, (void* p, Align a), (p, a))               \
  X(prefix##PvmSt11align_val_t, op, (void* p, size_t n, Align a), (p, n, a)) \
  X(prefix##PvSt11align_val_tRKSt9nothrow_t, op, (void* p, Align a, Nothrow t), (p, a, t))
#define MEMPROF_EACH_NEW(X) MEMPROF_NEW_FORMS(X, _Znw, new) MEMPROF_NEW_FORMS(X, _Zna, new[])
#define MEMPROF_EACH_DELETE(X) \
  MEMPROF_DELETE_FORMS(X, _Zdl, delete) MEMPROF_DELETE_FORMS(X, _Zda, delete[])

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define MEMPROF_DECLARE(name, ...) constinit void* next##name = nullptr;
MEMPROF_EACH_NEW(MEMPROF_DECLARE)
MEMPROF_EACH_DELETE(MEMPROF_DECLARE)

[[gnu::noinline]] void* allocate_for_new(arch::FrameRegisters call, size_t size, Align alignment) {
  const Hook hook;
  const uint32_t origin = hook.origin(call);
  const auto boundary = static_cast<size_t>(alignment);
  void* block = boundary == 0 ? next().plain.malloc(size) : next().aligned_alloc(boundary, size);
  hook.allocated(block, size, origin);
  return block;
}

/// The operator that must deal with a failure. If the agent could not hide its own, that may be
/// one which was loaded later.
void* operator_for_failure(void* known, const char* name) {
  if (known != nullptr) return known;
  if (void* found = find_after_agent(name).address()) return found;
  std::abort();  // Nothing here can throw std::bad_alloc, and new must not return null.
}

}  // namespace

void find_next_operators() {
  std::optional<SymbolEditor> editor;
  const auto find = [&](const char* name) {
    void* found = find_after_agent(name).address();
    if (found == nullptr && !editor) editor.emplace(agent_module());
    if (found == nullptr) editor->hide(name);
    return found;
  };
#define MEMPROF_FIND(name, ...) next##name = find(#name);
  MEMPROF_EACH_NEW(MEMPROF_FIND)
  MEMPROF_EACH_DELETE(MEMPROF_FIND)
}

}  // namespace memprof::agent

using namespace memprof::agent;

#define MEMPROF_DEFINE_NEW(name, op, parameters, arguments, alignment)                     \
  [[gnu::visibility("default")]] void* operator op parameters {                            \
    using Operator = void* parameters;                                                     \
    if (!next().new_is_malloc && next##name != nullptr) {                                  \
      return reinterpret_cast<Operator*>(next##name) arguments;                            \
    }                                                                                      \
    if (void* block = allocate_for_new(MEMPROF_CALLER(), n, alignment)) return block;      \
    return reinterpret_cast<Operator*>(operator_for_failure(next##name, #name)) arguments; \
  }
MEMPROF_EACH_NEW(MEMPROF_DEFINE_NEW)

#define MEMPROF_DEFINE_DELETE(name, op, parameters, arguments)          \
  [[gnu::visibility("default")]] void operator op parameters noexcept { \
    using Operator = void parameters;                                   \
    if (next().new_is_malloc || next##name == nullptr)                  \
      return release(p, __builtin_return_address(0));                   \
    reinterpret_cast<Operator*>(next##name) arguments;                  \
  }
MEMPROF_EACH_DELETE(MEMPROF_DEFINE_DELETE)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
