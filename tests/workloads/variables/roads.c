// Arrays that come from one wrapper, an arena, and System V shared memory.

#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#define WORDS (1L << 21)
#define STOPS (1L << 18)

struct Map {
  long* starts;
  long* ends;
};

struct Stop {
  struct Stop* next;
  long riders[7];
};

static char* arena;

__attribute__((noinline)) static void* grab(size_t count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) exit(1);
  return memory;
}

__attribute__((noinline)) static void map_init(struct Map* map) {
  map->starts = grab(WORDS, sizeof(long));
  map->ends = grab(WORDS, sizeof(long));
}

__attribute__((noinline)) static struct Stop* stop_at(long index) {
  if (arena == NULL) arena = malloc(STOPS * sizeof(struct Stop));
  return (struct Stop*)arena + index % STOPS;
}

__attribute__((noinline)) static long ride(const struct Stop* stop) {
  long sum = 0;
  for (long i = 0; i < 8 * STOPS; ++i, stop = stop->next) sum += stop->riders[0];
  return sum;
}

static long scatter(long index) {
  return index * 2654435761L % WORDS;
}

int main(void) {
  struct Map city;
  map_init(&city);
  long* distances = grab(WORDS, sizeof(long));
  const int segment = shmget(IPC_PRIVATE, WORDS * sizeof(long), 0600);
  long* tolls = shmat(segment, NULL, 0);
  shmctl(segment, IPC_RMID, NULL);
  if (tolls == (void*)-1) return 1;
  long sum = 0;
  for (long i = 0; i < WORDS; ++i) {
    sum += ++city.starts[scatter(i)] + ++city.ends[scatter(i + 1)];
    sum += ++distances[scatter(i + 2)] + ++tolls[scatter(i + 3)];
  }
  for (long i = 0; i < STOPS; ++i) *stop_at(i * 7919) = (struct Stop){stop_at((i + 1) * 7919), {i}};
  printf("%ld\n", sum + ride(stop_at(0)));
  return shmdt(tolls);
}
