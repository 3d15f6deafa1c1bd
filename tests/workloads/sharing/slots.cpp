#include "race.h"

struct alignas(kApart) Slot {
  volatile long sum;
  volatile long count;
};
alignas(128) Slot slots[2];

[[gnu::noinline]] void accumulate(int lane) {
  slots[lane].sum = slots[lane].sum + 3;
  slots[lane].count = slots[lane].count + 1;
}

int main() {
  race<accumulate>();
}
