#include "support/paths.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace memprof::test {

std::string memprof_path() {
  const char* wrapper = std::getenv("MEMPROF_EMULATED");  // tools/arm64 sets it.
  return wrapper != nullptr ? wrapper : MEMPROF_BUILD_DIR "/memprof";
}

std::string workload_path(std::string_view name) {
  return MEMPROF_BUILD_DIR "/workloads/" + std::string(name);
}

std::string source_path(std::string_view relative) {
  return MEMPROF_SOURCE_DIR "/" + std::string(relative);
}

std::string shared_path(std::string_view relative) {
  return source_path("../shared/") + std::string(relative);
}

bool have_shared() {
  return std::filesystem::exists(shared_path("recordings/catalog.tsv"));
}

bool have_program(std::string_view name) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ':'), [&](std::string_view folder) {
    return ::access(fmt::format("{}/{}", folder, name).c_str(), X_OK) == 0;
  });
}

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "memprof-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) fail_file("make", path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view contents) const {
  const std::filesystem::path file = *this / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

}  // namespace memprof::test
