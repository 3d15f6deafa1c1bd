#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace memprof::test {

std::string memprof_path();
std::string workload_path(std::string_view name);
std::string source_path(std::string_view relative);
/// Under ../shared, which holds public recordings and mock sysfs trees, and may be absent.
std::string shared_path(std::string_view relative);
bool have_shared();
/// Whether a program of that name is on PATH.
bool have_program(std::string_view name);

/// A folder that is removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// Writes a file, making its folders, and returns its path.
  std::string write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace memprof::test

// CI sets MEMPROF_NEEDS_SHARED, so that it cannot pass without the tests on real recordings.
#define SKIP_WITHOUT_SHARED()                                                         \
  if (!::memprof::test::have_shared()) {                                              \
    ASSERT_EQ(std::getenv("MEMPROF_NEEDS_SHARED"), nullptr) << "../shared is absent"; \
    GTEST_SKIP() << "../shared is absent";                                            \
  }                                                                                   \
  static_cast<void>(0)
#define SKIP_WITHOUT_PROGRAM(name) \
  if (!::memprof::test::have_program(name)) GTEST_SKIP() << (name) << " is not installed"
#ifdef __x86_64__
#define SKIP_UNLESS_X86_64() static_cast<void>(0)
#else
#define SKIP_UNLESS_X86_64() \
  GTEST_SKIP() << "its code, or what it expects of interrupts or the probe, is x86-64's"
#endif
