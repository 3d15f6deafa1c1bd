#include "naming/user_code.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <list>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace memprof::naming {
namespace {

// Only the conventional prefixes count: `fill_with_malloc` and `node_alloc` are just the names that
// a user wants to see.
constexpr const char* kUsualWrappers =
    "^(operator "
    "new.*|mmap(64)?|xmmap|zalloc|_obstack_(newchunk|begin(_1)?|begin_worker)|call_chunkfun"
    "|__(rust|rdl|rg)_.*alloc.*"
    "|_*([a-z]|(g|g_try|try|safe|checked|ck|av|bfd|je|mi|tc|ngx|lzma|CRYPTO|ruby)_[xz]?)?"
    "((m|c|re|z)alloc|memalign|aligned_alloc|strn?dup|memdup)(0|_n|0_n|array|_or_die|_aligned)?"
    "|sqlite3_(m|re)alloc(64)?|[A-Za-z0-9_]*(Malloc|Calloc|Realloc)(Zero|Raw|RawNN)?)$";

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

}  // namespace

bool is_library_frame(const Frame& frame) {
  return is_standard_name(frame.function) ||
         starts_with_any(frame.file,
                         {"/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm", "/rustc/"}) ||
         frame.file.find("/include/c++/") != std::string::npos;
}

bool is_standard_name(std::string_view name) {
  if (name.starts_with('<')) name.remove_prefix(1);
  return starts_with_any(name, {"std::", "__gnu_cxx::", "__cxxabiv1::", "alloc::raw_vec::",
                                "alloc::alloc::", "alloc::vec::", "hashbrown::"});
}

bool is_library_function(std::string_view name) {
  return name.starts_with('_') || is_standard_name(name);
}

uint32_t first_user_frame(std::span<const Frame> frames) {
  const auto found = std::ranges::find_if_not(frames, is_library_frame);
  return found != frames.end() ? static_cast<uint32_t>(found - frames.begin()) : 0;
}

bool is_runtime_library(std::string_view path) {
  return starts_with_any(
      base_name(path),
      {"libc.so", "libc-2.", "ld-linux", "ld-2.", "ld-musl", "libpthread", "libstdc++", "libc++",
       "libgcc_s", "libjemalloc", "libtcmalloc", "libmimalloc", "libmemprof"});
}

bool is_system_library(std::string_view path) {
  return is_runtime_library(path) || path == "[vdso]" ||
         (starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) &&
          base_name(path).find(".so") != std::string_view::npos);
}

struct AllocationWrappers::Patterns {
  std::list<regex_t> compiled;
  HashMap<std::string, bool> verdicts;

  ~Patterns() {
    for (regex_t& pattern : compiled) ::regfree(&pattern);
  }

  void add(const std::string& text) {
    regex_t pattern;
    if (const int code = ::regcomp(&pattern, text.c_str(), REG_EXTENDED | REG_NOSUB)) {
      std::array<char, 128> reason = {};
      ::regerror(code, &pattern, reason.data(), reason.size());
      fail_usage("--alloc-wrapper '{}': {}; give an extended regular expression, such as '^pool_'",
                 printable(text), reason.data());
    }
    compiled.push_back(pattern);
  }
};

AllocationWrappers::AllocationWrappers(const std::vector<std::string>& patterns)
    : patterns_(std::make_unique<Patterns>()) {
  patterns_->add(kUsualWrappers);
  for (const std::string& pattern : patterns) patterns_->add(pattern);
}

AllocationWrappers::~AllocationWrappers() = default;

bool AllocationWrappers::hides(const Frame& frame) const {
  if (is_library_frame(frame)) return true;
  const auto [slot, is_new] = patterns_->verdicts.try_emplace(frame.function);
  if (is_new) {
    slot.value() = std::ranges::any_of(patterns_->compiled, [&](const regex_t& pattern) {
      return ::regexec(&pattern, frame.function.c_str(), 0, nullptr, 0) == 0;
    });
  }
  return slot->second;
}

}  // namespace memprof::naming
