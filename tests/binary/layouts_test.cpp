// Where members and elements lie, against what the compiler did.

#include <sstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "analysis/layout/layout.h"
#include "binary/debug_info.h"
#include "binary/elf_file.h"
#include "naming/fields.h"
#include "support/compile.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;

std::vector<uint64_t> each(const analysis::Layout& layout,
                           uint64_t analysis::LayoutField::* figure) {
  std::vector<uint64_t> figures;
  figures.reserve(layout.fields.size());
  for (const analysis::LayoutField& field : layout.fields) figures.push_back(field.*figure);
  return figures;
}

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

  std::string label_at(const std::string& name, uint64_t offset, uint64_t width = 1) {
    const Symbol symbol = variable(name);
    return field_label(
        names(),
        naming::locate_field(names(), {.symbol = &symbol, .offset = offset, .width = width}));
  }

  /// With a cost of 600 on an access of `width` bytes at `offset`.
  analysis::Layout layout_of(const std::string& name, uint64_t offset, uint64_t width = 1) {
    const Symbol symbol = variable(name);
    const auto place =
        naming::locate_field(names(), {.symbol = &symbol, .offset = offset, .width = width});
    const std::vector<analysis::PlaceCost> costs = {{{&names(), place}, 6, 600}};
    return analysis::layout_of({}, names(), *names().type(symbol.type), costs);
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
    const analysis::Layout both = layout_of("both", 40);
    EXPECT_THAT(each(both, &analysis::LayoutField::size), ElementsAre(16, 16, 4, 56));
    EXPECT_THAT(each(both, &analysis::LayoutField::hole_after), ElementsAre(0, 0, 4, 0));
    EXPECT_FALSE(both.better);
  }
}

TEST_F(Globals, AnAccessNamesEachBitFieldThatItCovers) {
  folder.write("a.c", R"(struct Packet {
      unsigned long kind : 16, next : 40, flags : 8;
      char tag; unsigned length : 24;
      unsigned : 8, late : 24;
      int count; unsigned bit : 1;
    } packet; int main() {})");
  for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
    build(fmt::format("gcc {} a.c", version));
    EXPECT_EQ(label_at("packet", 0, 8), "Packet::{kind|next|flags}");
    EXPECT_EQ(label_at("packet", 0, 2), "Packet::kind");
    EXPECT_EQ(label_at("packet", 2, 0), "Packet::{next|flags}");
    EXPECT_EQ(label_at("packet", 7, 1), "Packet::flags");
    EXPECT_EQ(label_at("packet", 8, 1), "Packet::tag");
    EXPECT_EQ(label_at("packet", 8, 4), "Packet::{tag|length}");
    EXPECT_EQ(label_at("packet", 12, 4), "Packet::late");
    EXPECT_EQ(label_at("packet", 16, 4), "Packet::count");
    EXPECT_EQ(label_at("packet", 16, 0), "Packet::count");
    EXPECT_THAT(each(layout_of("packet", 0, 8), &analysis::LayoutField::cost),
                ElementsAre(200, 200, 200, 0, 0, 0, 0, 0));
  }
}

TEST_F(Globals, AnOrderIsProposedOnlyIfItsSizeCanBeTrusted) {
  folder.write("a.cpp", R"(#include <sstream>
    struct Empty {};
    struct Loose { char a; long b; char c; [[no_unique_address]] Empty e; } loose;
    struct Reserved { char a; long : 64; long b; char c; } reserved;
    struct Log : std::ostringstream { long lines; } journal;
    int main() {})");
  build("g++ -std=c++20 -g a.cpp");
  EXPECT_EQ(layout_of("loose", 8).better.value().size, 16);
  EXPECT_FALSE(layout_of("reserved", 16).better);
  const analysis::Layout journal = layout_of("journal", variable("journal").size - 1);
  EXPECT_THAT(each(journal, &analysis::LayoutField::hole_after), testing::Each(0));
  EXPECT_FALSE(journal.better);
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
