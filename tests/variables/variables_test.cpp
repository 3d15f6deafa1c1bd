// The keys `variable` and `part`, through the real memprof.

#include <set>

#include <gmock/gmock.h>

#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

class Variables : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_X86_64(); }

  std::set<std::string> labels(const std::string& key, const Arguments& more = {}) {
    std::set<std::string> found;
    for (const ReportRow& row : report_table(folder, key, more).rows)
      found.insert(row.keys.at(key));
    return found;
  }
  Outcome memprof(const Arguments& arguments) {
    return run(Arguments{memprof_path()} + arguments, folder.path());
  }

  TempDir folder;
};

TEST_F(Variables, NameContainersAndTheirParts) {
  record_ok(folder, {}, {workload_path("variables_library")});
  EXPECT_THAT(labels("variable"), IsSupersetOf({"Catalogue::books_", "Catalogue::ids_",
                                                "Book::loans", "room.seats", "visits"}));
  EXPECT_THAT(labels("variable", {"--where", "object=Array<long>::Array*"}),
              UnorderedElementsAre("fines", "dues"));
  EXPECT_THAT(labels("variable", {"--where", "variable=Shelf::slots_"}),
              UnorderedElementsAre("upper.slots_", "lower.slots_"));
  EXPECT_THAT(labels("variable", {"--where", "variable=catalogue.books_"}),
              UnorderedElementsAre("Catalogue::books_"));
  EXPECT_THAT(labels("part", {"--where", "variable=Catalogue::books_"}),
              IsSupersetOf({"buckets", "keys"}));
  EXPECT_THAT(labels("part", {"--where", "variable=Catalogue::ids_"}),
              IsSupersetOf({"string characters"}));
  EXPECT_THAT(
      memprof({"report", "--format", "csv", "--sort", "variable", "--where", "variable=fines"}).out,
      HasSubstr(",1,16777216,"));
  const std::string overview = memprof({"report"}).out;
  EXPECT_THAT(overview, testing::ContainsRegex("Catalogue::(ids|books)_"));
  EXPECT_THAT(overview, testing::Not(testing::ContainsRegex("_Hash_node|_Rb_tree_node")));
}

TEST_F(Variables, SeeThroughWrappersAndIntoArenas) {
  record_ok(folder, {}, {workload_path("variables_roads")});
  EXPECT_THAT(labels("variable", {"--where", "object=grab*"}),
              UnorderedElementsAre("city.starts", "city.ends", "distances"));
  EXPECT_THAT(labels("variable"), IsSupersetOf({"tolls", "Stop in arena"}));
  EXPECT_THAT(labels("alloc_site", {"--alloc-wrapper", "^grab$", "--where", "variable=city.*"}),
              UnorderedElementsAre("map_init (roads.c:29)", "map_init (roads.c:30)"));
  EXPECT_THAT(
      memprof({"diff", "--sort", "variable", "memprof.data", "memprof.data", "--format", "json"})
          .out,
      HasSubstr("\"city.ends\""));
}

TEST_F(Variables, SplitAHeapThatIsNotFollowed) {
  record_ok(folder, {"--no-heap"}, {workload_path("variables_roads")});
  EXPECT_THAT(labels("variable", {"--where", "sym=ride"}), IsSupersetOf({"Stop in [heap]"}));
  record_ok(folder, {"--no-heap"}, {workload_path("variables_library")});
  EXPECT_THAT(labels("variable"), IsSupersetOf({"Book::loans", "visits"}));
}

TEST_F(Variables, FollowAnAllocatorThatDoesNotReplaceMalloc) {
  must_run(R"(cat > lib.c <<'END'
    #include <stddef.h>
    #include <sys/mman.h>
    void* mi_calloc(size_t count, size_t size) {
      static char* next;
      if (!next) next = mmap(0, 1 << 26, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return (next += count * size) - count * size;
    }
END
    cat > main.c <<'END'
    void* mi_calloc(unsigned long, unsigned long);
    long *first, *second;
    int main(void) {
      first = mi_calloc(1 << 21, 8);
      second = mi_calloc(1 << 21, 8);
      for (long i = 0; i < 1 << 23; ++i) first[i * 7919 % (1 << 21)] += second[i * 104729 % (1 << 21)]++;
    }
END
    gcc -O2 -shared -fPIC lib.c -o libown.so && gcc -O2 -g main.c -o main -L. -lown -Wl,-rpath,$PWD)",
           folder);
  record_ok(folder, {}, {folder / "main"});
  EXPECT_THAT(labels("alloc_site"), IsSupersetOf({"main (main.c:4)", "main (main.c:5)"}));
  EXPECT_THAT(labels("variable", {"--where", "alloc_site=main (main.c:5)"}),
              UnorderedElementsAre("second"));
}

TEST_F(Variables, NameFortransAllocatables) {
  if (run({"sh", "-c", "command -v gfortran"}).status != 0) GTEST_SKIP() << "gfortran is absent";
  must_run(R"(cat > sim.f90 <<'END'
    program sim
      type mesh
        real(8), allocatable :: density(:,:)
      end type
      type(mesh) :: m
      real(8), allocatable :: work(:,:)
      allocate(m%density(2000,2000), work(2000,2000))
      m%density = 1; work = command_argument_count()
      do i = 1, 2000
        do j = 1, 2000
          work(i,j) = work(i,j) + m%density(i,j)
        end do
      end do
      print *, sum(work)
    end program
END
    gfortran -O2 -g sim.f90 -o sim)",
           folder);
  record_ok(folder, {}, {folder / "sim"});
  EXPECT_THAT(labels("variable"), IsSupersetOf({"m%density", "work"}));
}

}  // namespace
}  // namespace memprof::test
