// The product of two matrices, as a textbook writes it.

#include <vector>

#include "common.h"

int main() {
  constexpr size_t kSide = 2000;
  constexpr size_t kRows = 40;
  const std::vector<double> left(kRows * kSide, 1);
  const std::vector<double> right(kSide * kSide, 2);
  std::vector<double> product(kRows * kSide);
  keep(right.data());
  for (size_t i = 0; i < kRows; ++i) {
#ifdef CURED
    for (size_t k = 0; k < kSide; ++k)
      for (size_t j = 0; j < kSide; ++j)
#else
    for (size_t j = 0; j < kSide; ++j)
      for (size_t k = 0; k < kSide; ++k)
#endif
        product[i * kSide + j] += left[i * kSide + k] * right[k * kSide + j];
  }
  keep(product.data());
  return finish(static_cast<uint64_t>(product[9]));
}
