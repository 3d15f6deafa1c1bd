// A scan updates cells whose flags each take eight bytes.

#include <vector>

#include "common.h"

struct Cell {
#ifdef CURED
  double heat, flow, mass;
  bool wet, solid, lit;
#else
  bool wet;
  double heat;
  bool solid;
  double flow;
  bool lit;
  double mass;
#endif
};

int main() {
  std::vector<Cell> cells(2'000'000);
  for (int pass = 0; pass < 80; ++pass) {
    keep(cells.data());
    for (Cell& cell : cells) {
      cell.heat += cell.flow * cell.mass;
      cell.lit = cell.wet != cell.solid;
    }
  }
  return finish(static_cast<uint64_t>(cells[5].heat));
}
