// A chase in which each step needs a node's first field and its last.

#include <array>
#include <vector>

#include "common.h"

struct Station {
  uint32_t turn;
#ifdef CURED
  uint32_t next;
#endif
  std::array<char, 184> description;
#ifndef CURED
  uint32_t next;
#endif
};

int main() {
  constexpr uint32_t kStations = 1 << 19;
  std::vector<Station> stations(kStations);
  for (uint32_t i = 0; i < kStations; ++i)
    stations[i].next = (i * 1664525U + 1013904223U) % kStations;
  keep(stations.data());
  std::array<uint32_t, 16> trains = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  for (int step = 0; step < 1'200'000; ++step) {
    for (uint32_t& at : trains) at = stations[at].next + stations[at].turn;
  }
  return finish(trains[0]);
}
