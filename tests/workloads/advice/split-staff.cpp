// A sum of one field of each record.

#include <array>
#include <string>
#include <vector>

#include "common.h"

struct Employee {
  uint32_t salary = 1;
#ifndef CURED
  uint32_t grade = 0;
  std::string name;
  std::array<char, 24> office = {};
#endif
};

int main() {
  const std::vector<Employee> staff(2'000'000);
  uint64_t sum = 0;
  for (int pass = 0; pass < 80; ++pass) {
    keep(staff.data());
    for (const Employee& one : staff) sum += one.salary;
  }
  return finish(sum);
}
