#include "record/sources/benchmarks.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "binary/mapped_file.h"
#include "system/program.h"

namespace memprof::record {
namespace {

bool has_benchmark_library(const std::string& path) {
  /// A program's dynamic symbols and its constants come before its debug information.
  constexpr size_t kSearchedBytes = 128 << 20;
  const Fd file = ::access(path.c_str(), X_OK) == 0 ? open_regular_file(path) : Fd();
  const auto mapped = file ? binary::MappedFile::map(file.get()) : nullptr;
  if (mapped == nullptr) return false;
  const std::string_view bytes(mapped->bytes().data(),
                               std::min(mapped->bytes().size(), kSearchedBytes));
  if (!bytes.starts_with("\177ELF")) return false;
  // The first is a symbol that it imports, and the second is from the library's help. Each is in
  // two pieces here, so that memprof does not take itself for such a program.
  for (const auto& [head, tail] :
       {std::pair("_ZN9benchmark5State", "16StartKeepRunning"), {"[--benchmark_", "min_time="}}) {
    const std::string sign = std::string(head) + tail;
    if (::memmem(bytes.data(), bytes.size(), sign.data(), sign.size()) != nullptr) return true;
  }
  return false;
}

/// The library writes a counter that is not finite as a bare word, which JSON does not have.
std::string without_bare_words(std::string text) {
  for (const std::string_view word : {": NaN", ": -NaN", ": Infinity", ": -Infinity"}) {
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at))
      text.replace(at, word.size(), ": null");
  }
  return text;
}

}  // namespace

std::optional<BenchmarkFile> BenchmarkFile::for_command(std::span<const std::string> command) {
  if (command.empty() || !(has_benchmark_library(system::find_executable(command.front())) ||
                           std::ranges::any_of(command.subspan(1), has_benchmark_library))) {
    return std::nullopt;
  }
  constexpr std::string_view kOption = "--benchmark_out=";
  BenchmarkFile file;
  if (const char* path = std::getenv("BENCHMARK_OUT")) file.path_ = path;
  for (const std::string& word : command) {
    if (word.starts_with(kOption)) file.path_ = word.substr(kOption.size());
  }
  if (file.path_.empty()) {
    file.scratch_ = open_scratch_file();
    file.path_ = fmt::format("/proc/{}/fd/{}", ::getpid(), file.scratch_.get());
  }
  return file;
}

std::vector<std::string> BenchmarkFile::added_to(std::vector<std::string> environment) const {
  if (!scratch_) return environment;
  std::erase_if(environment,
                [](const std::string& entry) { return entry.starts_with("BENCHMARK_OUT"); });
  environment.push_back("BENCHMARK_OUT=" + path_);
  return environment;
}

std::vector<BenchmarkResult> BenchmarkFile::read() const {
  std::vector<BenchmarkResult> results;
  try {
    const auto root = nlohmann::json::parse(without_bare_words(read_file(path_).value_or("")));
    for (const nlohmann::json& run : root.at("benchmarks")) {
      if (run.value("run_type", "iteration") != "iteration" || run.value("error_occurred", false) ||
          run.value("skipped", false))
        continue;
      const std::string unit = run.at("time_unit");
      const double iterations = run.at("iterations");
      const double all_ns = iterations * (unit == "s"    ? 1e9
                                          : unit == "ms" ? 1e6
                                          : unit == "us" ? 1e3
                                                         : 1);
      results.push_back({run.at("name"), iterations, all_ns * run.at("cpu_time").get<double>(),
                         all_ns * run.at("real_time").get<double>()});
    }
  } catch (const nlohmann::json::exception&) {
    results.clear();
  }
  return results;
}

}  // namespace memprof::record
