// For each costly object of a recording, counts the pages that its samples fell on.

#include <memprof/memprof.h>

#include <cstdint>
#include <iostream>
#include <map>
#include <set>

namespace mp = memprof::v1;

int main(int argc, char** argv) try {
  const mp::Recording recording(argc > 1 ? argv[1] : "memprof.data");

  std::map<std::string, std::set<std::uint64_t>> pages;
  recording.visit([&](const mp::Sample& sample) {
    if (const auto address = sample.address())
      pages[sample.label("object")].insert(*address / 4096);
  });

  for (const mp::Table& table : recording.group_by("object")) {
    for (const mp::Row& row : table.rows) {
      if (row.share < 0.05) break;
      std::cout << row.labels[0] << ": " << row.cost << ' ' << table.unit << " on "
                << pages[row.labels[0]].size() << " pages\n";
    }
  }
} catch (const mp::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
