// usage: bench_chase BLOCKS STEPS
// Keeps that many heap blocks live in a ring, walks it, and prints how long the walk took.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace {

struct Node {
  const Node* next = nullptr;
  uint64_t value = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<std::unique_ptr<Node>> nodes(std::stoull(argv[1]));
  for (auto& node : nodes) node = std::make_unique<Node>();
  for (size_t i = 0; i < nodes.size(); ++i) *nodes[i] = {nodes[(i + 1) % nodes.size()].get(), i};

  const auto start = std::chrono::steady_clock::now();
  const Node* node = nodes.front().get();
  uint64_t sum = 0;
  for (uint64_t steps = std::stoull(argv[2]); steps > 0; --steps, node = node->next) {
    sum += node->value;
  }
  const std::chrono::duration<double> walk = std::chrono::steady_clock::now() - start;
  std::printf("%f %lu\n", walk.count(), sum);
}
