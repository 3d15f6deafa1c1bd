// The names, types and fields of Rust, Fortran and Go.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "binary/demangle.h"
#include "named_code.h"
#include "query/identity/pattern.h"
#include "support/machine.h"

namespace memprof::test {
namespace {

constexpr const char* kV0Symbol = "_RNvMNtCs1234_4shop4bookNtB2_4Book6insert";

std::set<std::string> fields_of(const std::string& path, std::string_view symbol) {
  return NamedCode(path, address_by_nm(path, symbol)).fields;
}

TEST(Languages, SymbolsAreReadable) {
  EXPECT_EQ(binary::demangle(kV0Symbol), "<shop::book::Book>::insert");
  EXPECT_EQ(binary::demangle("__model_MOD_sweep.constprop.0"), "model::sweep");
  EXPECT_EQ(binary::demangle("_QMmodelPsweep"), "model::sweep");
  for (const char* other : {"_Run", "__IO_MOD_x", "__libc_Start", "_QM"})
    EXPECT_EQ(binary::demangle(other), other);
}

TEST(Languages, ReleasedSpellingsStillMatch) {
  using Kind = query::Parts::Kind;
  const auto matches = [](std::string_view pattern, query::Parts parts) {
    return query::matches(pattern, query::Identity(std::move(parts)));
  };
  const query::Parts site = {Kind::kSite, "model::setup", "", 19, {.file = "/src/sim.f90"}};
  EXPECT_TRUE(matches("__model_MOD_setup (sim.f90:19)", site));
  EXPECT_TRUE(matches("__model_MOD_*", site));
  EXPECT_TRUE(matches("*_MOD_setup*", site));
  EXPECT_FALSE(matches("__other_MOD_*", site));
  EXPECT_TRUE(matches(kV0Symbol, {Kind::kSymbol, "<shop::book::Book>::insert"}));
  EXPECT_TRUE(matches("Shape", {Kind::kField, "Shape", "Sheet::weight"}));
  EXPECT_TRUE(matches("Tile::shape", {Kind::kField, "Tile", "shape.(tag)"}));
  EXPECT_FALSE(matches("Tile", {Kind::kField, "Tile", "shape.(tag)"}));
}

TEST(Languages, RustHasEnumsAndContainers) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_PROGRAM("rustc");
  const TempDir folder;
  must_run("rustc -O -g --crate-type cdylib -o lib.so " + naming_source("world.rs"), folder);
  EXPECT_THAT(fields_of(folder / "lib.so", "weigh"),
              ::testing::AllOf(
                  ::testing::Contains("world::Shape::(tag)"),
                  ::testing::Contains(::testing::ContainsRegex("^world::Shape::.*Sheet::weight"))));
  EXPECT_THAT(fields_of(folder / "lib.so", "second"),
              ::testing::IsSupersetOf({"world::Node::next", "world::Node::value"}));
  EXPECT_THAT(fields_of(folder / "lib.so", "balance"),
              ::testing::Contains("world::Account::balance"));
}

TEST(Languages, FortranHasDerivedTypesBehindDescriptors) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_PROGRAM("gfortran");
  const TempDir folder;
  for (const char* level : {"-O0", "-O2"}) {
    must_run(
        fmt::format("gfortran {} -g -shared -fPIC -o lib.so {}", level, naming_source("mesh.f90")),
        folder);
    EXPECT_THAT(fields_of(folder / "lib.so", "__model_MOD_weigh"),
                ::testing::IsSupersetOf({"mesh::particles", "particle::mass", "real(kind=8)"}))
        << level;
  }
}

TEST(Languages, GoHasStructsBehindSlicesAndMaps) {
  SKIP_UNLESS_X86_64();
  SKIP_WITHOUT_PROGRAM("go");
  const TempDir folder;
  must_run("GOCACHE=$PWD/cache go build -o bank " + naming_source("bank.go"), folder);
  EXPECT_THAT(fields_of(folder / "bank", "main.total"),
              ::testing::IsSupersetOf({"main.Account::Balance", "main.Branch::Staff"}));
}

}  // namespace
}  // namespace memprof::test
