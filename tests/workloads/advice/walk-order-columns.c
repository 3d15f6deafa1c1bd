// A matrix is summed column by column.

#include "common.h"

enum { kSide = 3000 };

static long grid[kSide][kSide];

int main(void) {
  memset(grid, 1, sizeof grid);
  uint64_t sum = 0;
  for (int pass = 0; pass < 10; ++pass) {
    keep(grid);
#ifdef CURED
    for (int row = 0; row < kSide; ++row)
      for (int column = 0; column < kSide; ++column)
#else
    for (int column = 0; column < kSide; ++column)
      for (int row = 0; row < kSide; ++row)
#endif
        sum += grid[row][column];
  }
  return finish(sum);
}
