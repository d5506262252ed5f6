// A point source crosses a spinning chopper wheel, as in chopper.cc. It uses the nodes in
// RETICLE_TARGET, or with none, computes in this process.
//
//   cc chopper.c $(pkg-config --cflags --libs reticle) -lm

#include <math.h>
#include <reticle/c.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 256, kFrames = 500, kSamples = 40, kRotations = 100 };

static float picture[kSide][kSide];
static float scene[kSide][kSide];

static void check(int code) {
  if (code == RETICLE_OK) return;
  fprintf(stderr, "%s: %s\n", reticle_code_name(code), reticle_error_message());
  exit(1);
}

int main(void) {
  // Two open blades near the hub, four further out, and eight at the rim.
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      const double x = column - (kSide - 1) / 2.0;
      const double y = (kSide - 1) / 2.0 - row;
      const int ring = (int)(hypot(x, y) * 6 / kSide);
      picture[row][column] = ring < 3 && sin((2 << ring) * atan2(y, x)) > 0;
    }
  }

  reticle_client* client;
  reticle_session* session;
  reticle_set* pattern;
  reticle_samples* samples;
  uint32_t wheel;
  check(reticle_client_create(NULL, &client));
  check(reticle_session_create(client, kSide, kSide, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, NULL,
                               &session));
  check(reticle_set_create(1, kSide, kSide, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, picture,
                           sizeof picture, &pattern));
  check(reticle_session_attach_template(session, pattern, kRotations, 0, 0, RETICLE_AREA, &wheel));
  check(reticle_samples_create(&samples));

  for (int frame = 0; frame < kFrames; ++frame) {
    double radiances[kSamples];
    float* source = &scene[kSide / 2 - 10][frame * kSide / kFrames];
    *source = 1;
    check(reticle_samples_set_spin(samples, wheel, frame * kSamples % kRotations, kSamples));
    check(
        reticle_session_process(session, scene, sizeof scene, NULL, samples, radiances, kSamples));
    *source = 0;
    if (frame % 40 != 10) continue;
    printf("frame %3d  ", frame);
    for (int i = 0; i < kSamples; ++i) putchar(radiances[i] > 0.5 ? '#' : '_');
    putchar('\n');
  }

  reticle_samples_destroy(samples);
  reticle_set_destroy(pattern);
  reticle_session_destroy(session);
  reticle_client_destroy(client);
  return 0;
}
