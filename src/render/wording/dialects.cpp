#include "render/wording/dialects.h"

#include <array>

namespace memprof::render {
namespace {

constexpr Dialect kCDialect = {
    .comment = "//",
    .struct_start = "struct {type} {{",
    .member = "{type} {name}{bounds};",
    .struct_end = "}};",
    .aligned_member = "_Alignas({bytes}) ",
    .padded_block = "{name} = aligned_alloc({bytes}, (size + {bytes} - 1) / {bytes} * {bytes});",
    .pool =
        "static void* from_pool(void) {{  // Call this in place of malloc, and do not free.\n"
        "  static char *next, *end;\n"
        "  if (next == end) end = (next = malloc(4096 * {bytes})) + 4096 * {bytes};\n"
        "  return (next += {bytes}) - {bytes};\n"
        "}}",
    .reuse =
        "static void* kept;\n"
        "if (kept == NULL) kept = malloc({bytes});\n"
        "{name} = kept;  // Do not free it.",
    .huge_pages = "madvise((void*)((uintptr_t){name} & -4096), {bytes}, MADV_HUGEPAGE);",
    .prefetch = "__builtin_prefetch(&{element});"};

constexpr Dialect kCppDialect = {
    .comment = kCDialect.comment,
    .struct_start = kCDialect.struct_start,
    .member = kCDialect.member,
    .struct_end = kCDialect.struct_end,
    .aligned_member = "alignas({bytes}) ",
    .padded_block =
        "struct alignas({bytes}) Padded {{ {type} value; }};  // Allocate one of these instead.",
    .pool =
        "std::deque<{type}> pool;\n"
        "{type}* node = &pool.emplace_back();  // In place of new, and do not delete it.",
    .reuse =
        "static thread_local std::vector<{type}> kept;  // Or declare it outside the loop.\n"
        "kept.resize(count);  // Use this for {name}.",
    .huge_pages =
        "// For a std::vector, do this between reserve and resize.\n"
        "madvise((void*)((uintptr_t)&{name}[0] & -4096), {bytes}, MADV_HUGEPAGE);",
    .prefetch = kCDialect.prefetch};

constexpr Dialect kRustDialect = {
    .comment = "//",
    .struct_start = "#[repr(C)]\nstruct {type} {{",
    .member = "{name}: {type}{bounds},",
    .struct_end = "}}",
    .padded_block = "#[repr(align({bytes}))]\nstruct Padded({type});  // Use one of these instead.",
    .pool =
        "let mut pool: Vec<{type}> = Vec::new();  // Push here, and keep an index in place of a "
        "Box.",
    .reuse = "{name}.clear();  // With `let mut {name}` moved outside the loop.",
    .huge_pages =
        "// After with_capacity, and before it is filled:\n"
        "unsafe {{ libc::madvise(({name}.as_ptr() as usize & !4095) as _, {bytes}, "
        "libc::MADV_HUGEPAGE) }};",
    .prefetch = "unsafe {{ _mm_prefetch(&{element} as *const _ as *const i8, _MM_HINT_T0) }};"};

constexpr Dialect kGoDialect = {
    .comment = "//",
    .struct_start = "type {type} struct {{",
    .member = "{name} {bounds}{type}",
    .struct_end = "}}",
    .aligned_member = "_ [{bytes}]byte; ",
    .pool = "pool := make([]{type}, count)  // Take &pool[i] in place of new.",
    .reuse = "{name} = {name}[:0]  // With its make moved outside the loop."};

constexpr Dialect kFortranDialect = {
    .comment = "!",
    .struct_start = "type :: {type}",
    .member = "{type} :: {name}{bounds}",
    .struct_end = "end type",
    .pool = "type({type}), allocatable, target :: pool(:)  ! Point into this in place of allocate.",
    .reuse =
        "if (.not. allocated({name})) allocate({name}(n))  ! Declare it with save, and do not "
        "deallocate it.",
    .prefetch = "call mm_prefetch({element})  ! Or compile with -fprefetch-loop-arrays."};

}  // namespace

const Dialect& dialect_of(naming::Language language) {
  static constexpr std::array kDialects = {kCDialect, kCppDialect, kRustDialect, kGoDialect,
                                           kFortranDialect};
  return kDialects.at(static_cast<size_t>(language));
}

}  // namespace memprof::render
