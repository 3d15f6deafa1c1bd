// Where members and elements lie, against what the compiler did.

#include <gmock/gmock.h>

#include <sstream>

#include <fmt/core.h>

#include "binary/debug_info.h"
#include "binary/elf_file.h"
#include "naming/fields.h"
#include "support/compile.h"

namespace memprof::test {
namespace {

class Globals : public testing::Test {
 protected:
  /// Runs a script that builds a.out, and returns what it prints.
  std::string build(const std::string& script) {
    std::string out = must_run(script, folder);
    elf_ = binary::ElfFile::open(open_regular_file(folder / "a.out"), folder / "a.out", "");
    return out;
  }

  Symbol variable(const std::string& name) {
    Symbol symbol =
        elf_->symbol_at(Symbol::Kind::kObject, address_by_nm(folder / "a.out", name)).value();
    symbol.type = elf_->debug_info()->type_of(symbol);
    return symbol;
  }

  const Names& names() { return elf_->debug_info()->types(); }

  std::string label_at(const std::string& name, uint64_t offset) {
    const Symbol symbol = variable(name);
    return field_label(names(),
                       naming::locate_field(names(), {.symbol = &symbol, .offset = offset}));
  }

  TempDir folder;

 private:
  std::unique_ptr<binary::ElfFile> elf_;
};

TEST_F(Globals, MembersOfVirtualAndEmptyBasesAreWhereTheCompilerPutThem) {
  SKIP_WITHOUT_PROGRAM("clang-19");
  for (const char* compiler : {"g++", "g++ -gdwarf-4", "clang-19"}) {
    std::istringstream truth(build(fmt::format("{} -std=c++20 -g {} -lstdc++ && ./a.out", compiler,
                                               naming_source("classes.cpp"))));
    int members = 0;
    uint64_t offset = 0;
    for (std::string name, label; truth >> name >> offset >> label; ++members)
      EXPECT_EQ(label_at(name, offset), label) << compiler;
    EXPECT_GT(members, 10);
  }
}

TEST_F(Globals, FortranArraysHaveTheirBoundsAndOrder) {
  SKIP_WITHOUT_PROGRAM("gfortran");
  folder.write("a.f90", R"(
    module m
      type body
        real(8) :: position(3), mass
        real(8), allocatable :: history(:)
        integer :: cells(-2:2, 3), id
      end type
      type(body) :: bodies(10)
      real(8) :: grid(4, 0:6)
    end module
    end)");
  build("gfortran -g a.f90");
  for (const char* name : {"__m_MOD_bodies", "__m_MOD_grid"}) {
    const Symbol symbol = variable(name);
    ASSERT_NE(symbol.type, 0);
    EXPECT_EQ(names().type(symbol.type)->size, symbol.size) << name;
  }
  const TypeId grid = variable("__m_MOD_grid").type;
  EXPECT_EQ(names().type(names().type(grid)->element)->size, 4 * sizeof(double));

  const TypeId bodies = variable("__m_MOD_bodies").type;
  const Type body = *names().type(names().type(bodies)->element);
  uint64_t end = 0;
  for (const Member& member : body.members) {
    EXPECT_EQ(member.offset, end) << member.name;
    end += names().type(member.type)->size;
    EXPECT_EQ(label_at("__m_MOD_bodies", body.size + end - 1), "body::" + member.name);
  }
  EXPECT_EQ(end, body.size);
}

}  // namespace
}  // namespace memprof::test
