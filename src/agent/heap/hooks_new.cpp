// operator new and delete, which always go on to the operator that the program would have called.
// The C++ library's call malloc and free, where the agent sees them. jemalloc's and tcmalloc's do
// not, so their blocks are reported here.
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

// X(mangled name, operator, (parameters), (arguments))
#define MEMPROF_NEW_FORMS(X, prefix, op)                                 \
  X(prefix##m, op, (size_t n), (n))                                      \
  X(prefix##mRKSt9nothrow_t, op, (size_t n, Nothrow t) noexcept, (n, t)) \
  X(prefix##mSt11align_val_t, op, (size_t n, Align a), (n, a))           \
  X(prefix##mSt11align_val_tRKSt9nothrow_t, op, (size_t n, Align a, Nothrow t) noexcept, (n, a, t))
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

/// No exception may cross a Hook, so the operator runs outside one. It may call malloc after all,
/// which has then reported the block.
template <class Allocate>
[[gnu::noinline]] void* allocate_for_new(arch::FrameRegisters call, size_t size,
                                         Allocate allocate) {
  Thread* thread = nullptr;
  uint32_t origin = 0;
  if (const Hook hook; (thread = hook.thread()) != nullptr) {
    origin = hook.origin(call);
    thread->last_block = nullptr;
  }
  void* block = allocate();
  if (thread != nullptr && thread->last_block != block) {
    Hook(*thread).allocated(block, size, origin);
  }
  return block;
}

template <class Free>
[[gnu::noinline]] void release_for_delete(const void* block, const void* caller, Free free_it) {
  release(block, caller, free_it);
}

/// If the agent could not hide its operators, the one to call may have been loaded later.
[[gnu::noinline]] void* find_late_operator(const char* name) {
  void* found = find_after_agent(name).address();
  if (found == nullptr) std::abort();  // Alone, the caller would not even have been loaded.
  return found;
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

#define MEMPROF_NEXT_OPERATOR(name) \
  reinterpret_cast<Operator*>(next##name != nullptr ? next##name : find_late_operator(#name))

#define MEMPROF_DEFINE_NEW(name, op, parameters, arguments)                         \
  [[gnu::visibility("default")]] void* operator op parameters {                     \
    using Operator = void* parameters;                                              \
    if (!next().allocator_has_new) return MEMPROF_NEXT_OPERATOR(name) arguments;    \
    return allocate_for_new(MEMPROF_CALLER(), n,                                    \
                            [=] { return MEMPROF_NEXT_OPERATOR(name) arguments; }); \
  }
MEMPROF_EACH_NEW(MEMPROF_DEFINE_NEW)

#define MEMPROF_DEFINE_DELETE(name, op, parameters, arguments)                   \
  [[gnu::visibility("default")]] void operator op parameters noexcept {          \
    using Operator = void parameters;                                            \
    if (!next().allocator_has_new) return MEMPROF_NEXT_OPERATOR(name) arguments; \
    release_for_delete(p, __builtin_return_address(0), [=] {                     \
      MEMPROF_NEXT_OPERATOR(name) arguments;                                     \
    });                                                                          \
  }
MEMPROF_EACH_DELETE(MEMPROF_DEFINE_DELETE)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
