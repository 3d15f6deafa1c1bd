#include "naming/binaries.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/error.h"
#include "binary/debug_info.h"
#include "binary/demangle.h"
#include "naming/namer.h"
#include "naming/symbol_list.h"
#include "naming/user_code.h"
#include "support/command.h"
#include "support/compile.h"

namespace memprof::test {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

constexpr auto kFunction = Symbol::Kind::kFunction;

class Library : public ::testing::Test {
 protected:
  void build(const std::string& flags = {}) {
    sh(fmt::format("gcc -O2 -g -shared -fPIC {} {} -o lib.so && cp lib.so whole.so", flags,
                   naming_source("library.c")));
  }
  std::string sh(const std::string& script) { return must_run(script, folder); }
  uint64_t address(std::string_view symbol) { return address_by_nm(folder / "whole.so", symbol); }

  naming::ModuleId add(std::string_view file = "lib.so") {
    Mapping mapping = mapping_of_file(folder / file);
    return binaries.add(mapping);
  }
  std::string name_at(naming::ModuleId module, uint64_t where, Symbol::Kind kind = kFunction) {
    return binaries.symbol_at(module, kind, where).value_or(Symbol()).name;
  }
  void expect_debug_information() {
    const naming::ModuleId module = add();
    EXPECT_EQ(name_at(module, address("hidden_walk")), "hidden_walk");
    binary::DebugInfo* info = binaries.elf(module)->debug_info();
    ASSERT_NE(info, nullptr);
    const Frame frame = info->frames_at(address("hidden_walk")).at(0);
    EXPECT_EQ(frame.function, "hidden_walk");
    EXPECT_THAT(frame.file, EndsWith("/library.c"));
  }

  TempDir folder;
  naming::Binaries binaries = naming::Binaries::live();
};

TEST_F(Library, NamesEachSortOfSymbol) {
  build();
  const naming::ModuleId module = add();
  EXPECT_EQ(name_at(module, address("__internal_walk") + 1), "library_walk");
  EXPECT_EQ(name_at(module, address("unsized") + 2), "unsized");
  EXPECT_EQ(name_at(module, address("library_table") + 4096, Symbol::Kind::kObject),
            "library_table");
  EXPECT_EQ(name_at(module, address("library_table") + (8 << 20), Symbol::Kind::kObject), "");
  EXPECT_EQ(name_at(module, 0, Symbol::Kind::kThreadLocal), "library_counter");
  const std::string stub = sh("objdump -d lib.so | grep '<rand@plt>:'");
  EXPECT_EQ(name_at(module, std::stoull(stub, nullptr, 16) + 4), "rand@plt");
}

TEST_F(Library, StrippedFunctionsGoByTheirStart) {
  build();
  sh("strip lib.so");
  EXPECT_EQ(name_at(add(), address("library_walk")), "library_walk");
  EXPECT_EQ(name_at(add(), address("hidden_walk") + 8),
            fmt::format("lib.so+{:#x}", address("hidden_walk")));
  EXPECT_EQ(binaries.elf(add())->debug_info(), nullptr);
}

constexpr const char* kSplit =
    "objcopy --only-keep-debug --compress-debug-sections lib.so lib.debug && strip lib.so && "
    "objcopy --add-gnu-debuglink=lib.debug lib.so";

TEST_F(Library, FollowsADebugLinkByChecksum) {
  build("-Wl,--build-id=none");
  sh(kSplit);
  expect_debug_information();
  sh("cp lib.so copy.so && echo >> lib.debug");
  EXPECT_EQ(binaries.elf(add("copy.so"))->debug_info(), nullptr);
}

TEST_F(Library, FindsFilesByBuildIdUnderSymfs) {
  build("-Wl,--build-id=0xabcdef01");
  sh(std::string(kSplit) +
     " && mkdir -p opt usr/lib/debug/.build-id/ab && mv lib.so opt && "
     "mv lib.debug usr/lib/debug/.build-id/ab/cdef01.debug");
  auto recorded = naming::Binaries::on_disk(folder.path());
  const auto name_with_id = [&](const std::string& id) {
    Mapping mapping{.file = {"/opt/lib.so", id}};
    return recorded.symbol_at(recorded.add(mapping), kFunction, address("hidden_walk"));
  };
  EXPECT_EQ(name_with_id("\xab\xcd\xef\x01").value().name, "hidden_walk");
  EXPECT_EQ(name_with_id("\xab\xcd\xef\x02"), std::nullopt);
  EXPECT_EQ(name_with_id(""), std::nullopt);
}

TEST_F(Library, ReadsWhatDwzShares) {
  SKIP_WITHOUT_PROGRAM("dwz");
  build();
  sh("cp lib.so other.so && dwz -m shared.debug lib.so other.so");
  expect_debug_information();
  sh("rm shared.debug && mkfifo shared.debug");
  EXPECT_EQ(binaries.elf(add("other.so"))->debug_info(), nullptr);
}

TEST_F(Library, OutlivesItsNameAndNeedsNoDescriptor) {
  build();
  const auto descriptors = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  };
  const auto before = descriptors();
  const naming::ModuleId module = add();
  sh("rm lib.so");
  EXPECT_EQ(name_at(module, address("hidden_walk")), "hidden_walk");
  EXPECT_EQ(descriptors(), before);
}

TEST_F(Library, NeverStandsInForTheFileThatWasMapped) {
  build();
  Mapping replaced = mapping_of_file(folder / "lib.so");
  sh("cp lib.so new.so && ln lib.so kept.so && mv new.so lib.so");
  replaced.time_ns = monotonic_ns() - kSecondNs / 1000;
  EXPECT_EQ(binaries.elf(binaries.add(replaced)), nullptr);

  Mapping overwritten = mapping_of_file(folder / "lib.so");
  overwritten.time_ns = monotonic_ns();
  sh("sleep 0.03 && cat whole.so > lib.so");
  EXPECT_EQ(binaries.elf(binaries.add(overwritten)), nullptr);
}

TEST_F(Library, SurvivesTruncation) {
  build();
  const naming::ModuleId module = add();
  const std::string_view code = binaries.elf(module)->bytes_at(address("hidden_walk"), 4);
  sh(": > lib.so");
  EXPECT_EQ(code, std::string_view("\0\0\0\0", 4));
  EXPECT_EQ(name_at(module, address("hidden_walk")), "");
  EXPECT_EQ(binaries.elf(module)->debug_info(), nullptr);
}

TEST_F(Library, OtherFilesAreNoBinaries) {
  sh(
      fmt::format("mkfifo fifo && ln -s /dev/zero device && : > empty && seq 1000 > data && "
                  "gcc -c {} -o object.o",
                  naming_source("library.c")));
  for (const char* name : {"fifo", "device", "empty", "data", "object.o", "absent", "."}) {
    EXPECT_EQ(binaries.elf(add(name)), nullptr) << name;
  }
}

TEST_F(Library, DamageNeverCrashes) {
  build();
  const std::string whole = read_file(folder / "lib.so").value();
  const uint64_t start = address("hidden_walk");
  const uint64_t table = address("library_table");
  std::vector<size_t> used;  // Most of a small library is padding.
  for (size_t at = 0; at < whole.size(); ++at) {
    if (whole[at] != 0) used.insert(used.end(), {at, std::min(at + 1, whole.size() - 1)});
  }
  std::mt19937 random(1);
  size_t named = 0;
  for (int round = 0; round < 400; ++round) {
    std::string damaged = whole;
    for (int flip = 0; flip < 12; ++flip)
      damaged[used[random() % used.size()]] = static_cast<char>(random());
    auto fresh = naming::Binaries::live();
    Mapping mapping = mapping_of_file(folder.write("damaged.so", damaged));
    const naming::ModuleId module = fresh.add(mapping);
    naming::Namer namer(fresh, {});
    for (uint64_t offset = 0; offset < 160; ++offset) {
      namer.touch_code({module, start + offset}, 1);
      namer.add_site(Site::Kind::kHeap, std::array{naming::ModuleAddress{module, start + offset}},
                     {});
    }
    namer.touch_data({module, table});
    named += namer.finish(naming::Detail::kCode).types.empty() ? 0 : 1;
  }
  EXPECT_GT(named, 40);
}

TEST(Binaries, NameTheVdso) {
  void* vdso = ::dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  const void* function = vdso != nullptr ? ::dlsym(vdso, "__vdso_clock_gettime") : nullptr;
  if (function == nullptr) GTEST_SKIP() << "this machine's vdso has no __vdso_clock_gettime";
  auto binaries = naming::Binaries::live();
  Mapping mapping{.start = ::getauxval(AT_SYSINFO_EHDR), .file = {"[vdso]"}};
  const uint64_t offset = reinterpret_cast<uint64_t>(function) - mapping.start;
  EXPECT_EQ(binaries.symbol_at(binaries.add(mapping), kFunction, offset).value().name,
            "clock_gettime");
}

TEST(SymbolList, LaterJitCodeReplacesEarlier) {
  const auto list = naming::SymbolList::from_perf_map(
      "1000 100 old\r\n0x2000 0x10 JS:*f a.js:1\nnonsense\n1080 100 new\nffffffffffffffff 9 "
      "wraps\n30");
  EXPECT_EQ(list.symbol_at(kFunction, 0x1000), std::nullopt);
  EXPECT_EQ(list.symbol_at(kFunction, 0x1090).value().name, "new");
  EXPECT_EQ(list.symbol_at(kFunction, 0x200f).value().name, "JS:*f a.js:1");
  EXPECT_EQ(list.symbol_at(kFunction, 0x2010), std::nullopt);
}

TEST(SymbolList, KernelSymbolsRunToTheNext) {
  const auto list = naming::SymbolList::from_kallsyms(
      "ffffffff81000000 T startup\nffffffff81000000 T _stext\nffffffff81000100 D jiffies\n"
      "ffffffff81000108 b end\t[module]\n");
  EXPECT_EQ(list.symbol_at(kFunction, 0xffffffff810000ff).value().name, "startup");
  EXPECT_EQ(list.symbol_at(Symbol::Kind::kObject, 0xffffffff81000104).value().name, "jiffies");
  EXPECT_EQ(naming::SymbolList::from_kallsyms("0 T a\n0 T b\n").symbol_at(kFunction, 0),
            std::nullopt);
}

TEST(Demangle, GivesTheNameAlone) {
  for (const auto& [symbol, name] : std::initializer_list<std::array<const char*, 2>>{
           {"main", "main"},
           {"walk.constprop.0.cold", "walk"},
           {"_Z", "_Z"},
           {"_ZNK2ns4BookIiE6insertEPFviE.isra.0", "ns::Book<int>::insert"},
           {"_Z3maxIiESt4pairIT_S1_ES1_", "max<int>"},
           {"_ZN12_GLOBAL__N_14gridE", "(anonymous namespace)::grid"},
           {"_ZZ4mainE5table", "main::table"},
           {"_ZZ1fiE5table", "f(int)::table"},
           {"_Znwm", "operator new"},
           {"_ZltIiEbR1AT_", "operator< <int>"},
           {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
           {"_Z4nameB5cxx11v", "name"},
           {"_ZTV4Book", "vtable for Book"},
           {"_ZN5alloc3vec12Vec$LT$T$GT$4push17h0123456789abcdefE", "alloc::vec::Vec<T>::push"}}) {
    EXPECT_EQ(binary::demangle(symbol), name);
  }
}

TEST(Wrappers, AreKnownByConventionalNamesOnly) {
  const naming::AllocationWrappers wrappers({});
  for (const char* name : {"xmalloc", "zcalloc", "g_malloc0", "xstrdup", "PyMem_RawMalloc",
                           "operator new[]", "std::allocator<int>::allocate"}) {
    EXPECT_TRUE(wrappers.hides({name})) << name;
  }
  for (const char* name :
       {"fill_with_malloc", "node_alloc", "alloc_nodes", "main", "standard::run"}) {
    EXPECT_FALSE(wrappers.hides({name})) << name;
  }
}

TEST_F(Library, ANamelessFunctionBelongsToTheWrapperThatCallsIt) {
  build();
  sh("strip lib.so");
  const naming::ModuleId module = add();
  const std::array<naming::ModuleAddress, 3> stack = {{{module, address("hidden_walk") + 2},
                                                       {module, address("library_walk") + 2},
                                                       {module, address("unsized") + 1}}};
  naming::Namer namer(binaries, {"^library_walk$"});
  namer.add_site(Site::Kind::kHeap, stack, {});
  namer.count_blocks(Site::Kind::kHeap, stack, {}, 2, 20);
  namer.count_blocks(Site::Kind::kHeap, std::span(stack).last(1), {}, 1, 5);
  const Site site = namer.finish(naming::Detail::kCode).sites.at(0);
  EXPECT_EQ(site.frame.function, "unsized");
  EXPECT_EQ(site.blocks, 3);
  EXPECT_EQ(site.bytes, 25);

  // A live view finishes again and again, with the counts so far.
  namer.forget_counts();
  namer.count_blocks(Site::Kind::kHeap, stack, {}, 4, 40);
  const Site later = namer.finish(naming::Detail::kCode).sites.at(0);
  EXPECT_EQ(later.blocks, 4);
  EXPECT_EQ(later.bytes, 40);
}

TEST(Namer, RefusesAMalformedWrapper) {
  auto binaries = naming::Binaries::live();
  EXPECT_THAT([&] { naming::Namer(binaries, {"("}); },
              ::testing::ThrowsMessage<UsageError>(StartsWith("--alloc-wrapper '('")));
}

}  // namespace
}  // namespace memprof::test
