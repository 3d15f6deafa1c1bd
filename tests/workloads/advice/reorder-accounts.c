// Look-ups use three fields that lie in three lines.

#include "common.h"

enum { kAccounts = 1 << 19 };

struct Account {
#ifdef CURED
  long id, limit, balance;
  char name[88], address[80];
#else
  long id;
  char name[88];
  long limit;
  char address[80];
  long balance;
#endif
};

int main(void) {
  struct Account* accounts = malloc(kAccounts * sizeof *accounts);
  memset(accounts, 1, kAccounts * sizeof *accounts);
  keep(accounts);
  uint64_t state = 1;
  uint64_t sum = 0;
  for (int i = 0; i < 20000000; ++i) {
    const struct Account* account = &accounts[next_random(&state) % kAccounts];
    sum += account->id ^ (account->limit - account->balance);
  }
  free(accounts);
  return finish(sum);
}
