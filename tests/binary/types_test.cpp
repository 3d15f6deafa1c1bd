// Types and sites from what GCC and Clang really emit, with every instruction taken as sampled.

#include <set>

#include <gmock/gmock.h>

#include "arch/architecture.h"
#include "base/error.h"
#include "naming/fields.h"
#include "naming/namer.h"
#include "support/command.h"
#include "support/compile.h"

namespace memprof::test {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

struct Toolchain {
  std::string name;
  std::string compiler;
  std::string flags;
};

void PrintTo(const Toolchain& toolchain, std::ostream* out) {
  *out << toolchain.name;
}

class CompiledShapes : public ::testing::TestWithParam<Toolchain> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    SKIP_WITHOUT_PROGRAM(GetParam().compiler);
    must_run(
        fmt::format("{} -O2 {} -x c++ {} -x c {} -lstdc++ -o shapes", GetParam().compiler,
                    GetParam().flags, naming_source("shapes.cpp"), naming_source("shapes_main.c")),
        folder_);
    Mapping mapping = mapping_of_file(folder_ / "shapes");
    module_ = binaries_.add(mapping);
  }

  std::vector<arch::Instruction> code_of(std::string_view function) {
    binary::ElfFile& elf = *binaries_.elf(module_);
    const auto range = elf.function_at(address_by_nm(folder_ / "shapes", function)).value();
    return arch::for_elf(elf.machine())
        ->decode_all(elf.bytes_at(range.start, range.size()), range.start);
  }

  /// The fields that the function's instructions touch, with the stack variables they are in.
  std::set<std::string> fields_in(std::string_view function) {
    naming::Namer namer(binaries_, {});
    for (const arch::Instruction& instruction : code_of(function)) {
      if (instruction.memory.is_accessed() && !instruction.memory.is_implied) {
        namer.touch_code({module_, instruction.address}, 1);
      }
    }
    const Names names = join({namer.finish(naming::Detail::kTypes)});
    std::set<std::string> fields;
    for (const CodePoint& point : names.modules.at(0).points) {
      const std::string label =
          field_label(names, naming::locate_field(names, {.instruction = &point, .width = 1}));
      if (!label.empty())
        fields.insert(point.variable.empty() ? label : label + " in " + point.variable);
    }
    return fields;
  }

  /// The return address of the function's call of `callee`.
  naming::ModuleAddress call_in(std::string_view function, std::string_view callee) {
    for (const arch::Instruction& instruction : code_of(function)) {
      if (instruction.kind != arch::Instruction::Kind::kCall) continue;
      const auto target =
          binaries_.symbol_at(module_, Symbol::Kind::kFunction, instruction.target.value);
      if (target && target->name.starts_with(callee)) return {module_, instruction.end()};
    }
    fail("{} does not call {}", function, callee);
  }

  Names site_of(const std::vector<naming::ModuleAddress>& stack,
                const std::vector<std::string>& wrappers = {}) {
    naming::Namer namer(binaries_, wrappers);
    namer.add_site(Site::Kind::kHeap, stack, {});
    return join({namer.take_symbols(), namer.finish(naming::Detail::kTypes)});
  }

  /// "function: field", for a byte of a block that the stack allocated.
  std::string allocated(const std::vector<naming::ModuleAddress>& stack, uint64_t offset) {
    const Names names = site_of(stack);
    const Site& site = names.sites.at(0);
    EXPECT_THAT(site.frame.file, EndsWith("/shapes.cpp"));
    const uint64_t size = site.type != 0 ? names.type(site.type)->size : 0;
    return site.frame.function + ": " +
           field_label(names,
                       naming::locate_field(
                           names, {.site = &site, .offset = offset, .block_size = size * 2}));
  }

  void check_instructions() {
    EXPECT_THAT(fields_in("in_vector"), IsSupersetOf({"Order::price"}));
    EXPECT_THAT(fields_in("by_index"), ElementsAre("Order::price", "int"));
    EXPECT_THAT(fields_in("chained"), ElementsAre("Order::id", "Order::next"));
    EXPECT_THAT(fields_in("nested"),
                UnorderedElementsAre("shop::Book::tag", "shop::Book::best.id",
                                     "shop::Book::levels[].sizes", "shop::Book::after_title"));
    EXPECT_THAT(fields_in("overlapping"),
                ElementsAre("Value::{integer|real}", "Value::{ready|done}"));
    EXPECT_THAT(fields_in("from_global"), ElementsAre("Order*", "Order::id"));
    EXPECT_THAT(fields_in("from_table"), ElementsAre("Order::price"));
    EXPECT_THAT(fields_in("from_thread_local"), ElementsAre("Order*", "Order::id"));
    EXPECT_THAT(fields_in("from_call"), ElementsAre("Order::id"));
    EXPECT_THAT(fields_in("on_stack"), ElementsAre("Order::id in local"));
    EXPECT_THAT(fields_in("flexible"), ElementsAre("Text::bytes"));
    EXPECT_THAT(fields_in("declared_only"), ElementsAre("Opaque::secret"));
  }

  void check_what_stays_unknown() {
    EXPECT_THAT(fields_in("past_the_end"), IsEmpty());
    EXPECT_THAT(fields_in("untyped"), IsEmpty());
    EXPECT_THAT(fields_in("by_byte_offset"), ElementsAre("Header"));
    EXPECT_EQ(allocated({call_in("larger_than_its_pointer", "malloc")}, 24),
              "larger_than_its_pointer: ");
  }

  void check_allocations() {
    constexpr uint64_t kPrice = 112;
    constexpr uint64_t kOrderBytes = 152;
    const auto by_new = [&](const char* function, uint64_t offset) {
      EXPECT_EQ(allocated({call_in(function, "operator new")}, offset),
                std::string(function) + ": Order::price");
    };
    by_new("new_order", kPrice);
    by_new("unique_order", kPrice);
    by_new("vector_of_orders", kOrderBytes + kPrice);
    EXPECT_EQ(allocated({call_in("vector_of_twins", "operator new")}, 0),
              "vector_of_twins: Twin::bytes");
    by_new("list_of_orders", 16 + kPrice);
    by_new("shared_order", 16 + kPrice);
    EXPECT_EQ(allocated({call_in("malloc_orders", "malloc")}, kOrderBytes),
              "malloc_orders: Order::id");
    const std::vector wrapped = {call_in("xmalloc", "malloc"), call_in("wrapped_order", "xmalloc"),
                                 call_in("from_call", "find_order")};
    EXPECT_EQ(allocated(wrapped, 0), "wrapped_order: Order::id");
    EXPECT_EQ(site_of(wrapped, {"^wrapped_"}).sites.at(0).frame.function, "from_call");
  }

 private:
  TempDir folder_;
  naming::Binaries binaries_ = naming::Binaries::live();
  naming::ModuleId module_ = 0;
};

// One test for each toolchain, since compiling is most of the time.
TEST_P(CompiledShapes, HaveTheirTypes) {
  check_instructions();
  check_what_stays_unknown();
  check_allocations();
}

INSTANTIATE_TEST_SUITE_P(
    Toolchains, CompiledShapes,
    ::testing::Values(Toolchain{"Gcc5", "gcc", "-gdwarf-5"},
                      Toolchain{"Gcc4NoPie", "gcc", "-gdwarf-4 -fno-pie -no-pie -gz"},
                      Toolchain{"GccSplit", "gcc", "-g -gsplit-dwarf"},
                      Toolchain{"Clang5", "clang-19", "-gdwarf-5"},
                      Toolchain{"Clang4", "clang-19", "-gdwarf-4 -fno-omit-frame-pointer"}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace memprof::test
