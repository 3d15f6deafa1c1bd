// Built without optimisation, so that the standard library's layers are all frames.

#include <memory>
#include <unordered_map>
#include <vector>

#include "workloads/heap/claims.h"

int main() {
  using Rows = std::vector<std::vector<std::string>>;
  const std::unordered_map<int, Rows> original = {{1, {{std::string(99, 'x')}}}};
  std::unordered_map<int, Rows> copy;
  claim(made_by(100, [&] { return (copy[1] = original.at(1))[0][0].data(); }));
  std::shared_ptr<std::map<int, std::string>> shared;
  const std::map<int, std::string> names = {{1, std::string(199, 'x')}};
  claim(made_by(200, [&] {
    shared = std::make_shared<std::map<int, std::string>>(names);
    return shared->at(1).data();
  }));
}
