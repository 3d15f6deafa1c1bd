#include "race.h"

struct alignas(128) Account {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  long balance = 0;
} accounts[2];

[[gnu::noinline]] void deposit(int lane) {
  Account& account = accounts[kApart > 64 ? lane : 0];
  pthread_mutex_lock(&account.mutex);
  ++account.balance;
  pthread_mutex_unlock(&account.mutex);
}

int main() {
  race<deposit>();
}
