// A scan uses 16 bytes of each particle.

#include "common.h"

enum { kParticles = 1 << 20 };

struct Particle {
  double x, speed;
#ifndef CURED
  double colour[4], history[10];
#endif
};

int main(void) {
  struct Particle* particles = malloc(kParticles * sizeof *particles);
  memset(particles, 0, kParticles * sizeof *particles);
#ifdef CURED
  static double rest[kParticles][14];
  keep(memset(rest, 0, sizeof rest));
#endif
  for (int step = 0; step < 80; ++step) {
    keep(particles);
    for (int i = 0; i < kParticles; ++i) particles[i].x += particles[i].speed;
  }
  const int status = finish((uint64_t)particles[3].x);
  free(particles);
  return status;
}
