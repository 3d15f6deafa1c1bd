// Debug information after the linker has dropped or folded code, and across units.

#include <map>
#include <sstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "binary/debug_info.h"
#include "binary/elf_file.h"
#include "naming/fields.h"
#include "naming/namer.h"
#include "support/command.h"
#include "support/compile.h"

namespace memprof::test {
namespace {

std::unique_ptr<binary::ElfFile> open_program(const std::string& path) {
  return binary::ElfFile::open(open_regular_file(path), path, "");
}

constexpr int kLiveFunctions = 24;

/// Live function N is on line N + 1, and `main` follows. The dropped ones are long enough to seem
/// to cover them all, and of many sizes, so that some seem to start where a live one does.
std::string source_with_dropped_code() {
  std::string source;
  std::string calls;
  for (int n = 0; n < kLiveFunctions; ++n) {
    source += fmt::format(
        "__attribute__((noinline, section(\".text.live\"))) long live{0}(volatile long* p) "
        "{{ return p[{0}] * p[1] + {0}; }}\n",
        n);
    calls += fmt::format(" + live{}(p)", n);
  }
  source +=
      "extern __thread double kept; __attribute__((section(\".text.live\"))) int main() "
      "{ volatile long p[32] = {0}; return kept" +
      calls + "; }\n";
  source += "__thread long dropped = 1;\n__thread double kept = 1;\n";
  for (int n = 0; n < 150; ++n) {
    source += fmt::format("long dead{}(volatile long* p) {{\n", n);
    for (int line = 0; line <= n % 7; ++line) source += fmt::format("p[{}] += {};\n", line, n);
    source += "return dropped; }\n";
  }
  return source;
}

void expect_only_live_names(const std::string& path) {
  const auto elf = open_program(path);
  binary::DebugInfo& info = *elf->debug_info();
  std::map<std::string, uint64_t> addresses;
  std::istringstream symbols(run({"nm", "--defined-only", "--portability", path}).out);
  for (std::string name, kind, rest; symbols >> name >> kind >> std::hex >> addresses[name];)
    std::getline(symbols, rest);
  for (int n = 0; n <= kLiveFunctions; ++n) {
    const std::string name = n < kLiveFunctions ? fmt::format("live{}", n) : "main";
    const binary::AddressRange code = elf->function_at(addresses.at(name)).value();
    for (uint64_t address = code.start; address < code.end; ++address) {
      const std::vector<Frame> frames = info.frames_at(address);
      ASSERT_EQ(frames.size(), 1) << name;
      ASSERT_EQ(frames[0].function, name);
      // Clang gives line 0 to code of no line.
      ASSERT_THAT(frames[0].line, testing::AnyOf(n + 1, address == code.start ? n + 1 : 0)) << name;
    }
  }
  const TypeId type = info.type_of(elf->symbol_at(Symbol::Kind::kThreadLocal, 0).value());
  ASSERT_NE(type, 0);
  EXPECT_EQ(info.types().type(type)->name, "double");
  // The C runtime's code has no debug information, and must borrow none.
  EXPECT_THAT(info.frames_at(addresses.at("_start")), testing::IsEmpty());
}

TEST(Linking, DroppedCodeLendsNoNames) {
  for (const char* tool : {"clang-19", "ld.gold", "ld.lld", "ld.mold"}) {
    SKIP_WITHOUT_PROGRAM(tool);
  }
  const TempDir folder;
  folder.write("a.c", source_with_dropped_code());
  for (const char* compiler : {"gcc", "clang-19"}) {
    for (const char* flags : {"-gdwarf-4", "-gdwarf-5 -gz", "-gdwarf-4 -ffunction-sections",
                              "-gdwarf-5 -ffunction-sections"}) {
      must_run(fmt::format("{} {} -fdata-sections -fpie -c a.c", compiler, flags), folder);
      for (const char* linker : {"bfd", "gold", "lld", "mold"}) {
        SCOPED_TRACE(fmt::format("{} {}, {}", compiler, flags, linker));
        must_run(fmt::format("gcc {} -pie -fuse-ld={} -Wl,--gc-sections a.o", flags, linker),
                 folder);
        expect_only_live_names(folder / "a.out");
      }
    }
  }
}

TEST(Linking, FoldedCodeNamesNoFieldAndNoSite) {
  SKIP_WITHOUT_PROGRAM("ld.lld");
  SKIP_UNLESS_X86_64();
  const TempDir folder;
  folder.write("a.c", R"(#include <stdlib.h>
    struct Cat { long age; }; struct Dog { long weight; }; struct Ant { long size, legs; };
    #define APART __attribute__((noinline))
    APART long age(struct Cat* cat) { return cat->age; }
    APART long weight(struct Dog* dog) { return dog->weight; }
    APART long legs(struct Ant* ant) { return ant->legs; }
    APART struct Cat* new_cat(void) { return calloc(1, 8); }
    APART struct Dog* new_dog(void) { return calloc(1, 8); }
    int main(int c, char** v) { return age(new_cat()) + weight(new_dog()) + legs((void*)v); })");
  must_run("gcc -O1 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all a.c", folder);
  auto binaries = naming::Binaries::live();
  Mapping mapping = mapping_of_file(folder / "a.out");
  const naming::ModuleId module = binaries.add(mapping);
  const auto code_of = [&](const char* function) {
    return naming::ModuleAddress{module, address_by_nm(folder / "a.out", function)};
  };
  ASSERT_EQ(code_of("age"), code_of("weight"));

  naming::Namer namer(binaries, {});
  namer.touch_code(code_of("weight"), 1);
  namer.touch_code(code_of("legs"), 1);
  const std::vector<naming::ModuleAddress> stack = {{module, code_of("new_dog").address + 1},
                                                    {module, code_of("main").address + 1}};
  namer.add_site(Site::Kind::kHeap, stack, {});
  const Names names = join({namer.take_symbols(), namer.finish(naming::Detail::kTypes)});
  const auto field_in = [&](const char* function) {
    const CodePoint* point = names.modules.at(0).point_at(code_of(function).address);
    return field_label(names, naming::locate_field(names, {point}));
  };
  EXPECT_EQ(field_in("legs"), "Ant::legs");
  EXPECT_EQ(field_in("weight"), "");
  EXPECT_EQ(names.sites.at(0).frame.function, "main");
}

TEST(Linking, AStructThatUnitsDefineDifferentlyStaysUnknownWhereItIsOnlyDeclared) {
  const TempDir folder;
  folder.write("a.c", "struct Node { long key; } a; struct Leaf { long value; } leaf;");
  folder.write("b.c", "struct Node { long weight; } b;");
  folder.write("c.c", "struct Node* node; struct Leaf* last; int main() {}");
  must_run("gcc -g a.c b.c c.c", folder);
  const auto elf = open_program(folder / "a.out");
  binary::DebugInfo& info = *elf->debug_info();
  const auto label_behind = [&](const char* pointer) {
    const Symbol symbol =
        elf->symbol_at(Symbol::Kind::kObject, address_by_nm(folder / "a.out", pointer)).value();
    const TypeId type = info.pointee(info.type_of(symbol));
    return naming::field_label(info.types(), {type, 0});
  };
  EXPECT_EQ(label_behind("last"), "Leaf::value");
  EXPECT_EQ(label_behind("node"), "Node");
}

}  // namespace
}  // namespace memprof::test
