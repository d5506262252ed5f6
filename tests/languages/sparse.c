// Checks sparse sets against the same masks dense, and frames' own offsets against single frames.

#include <math.h>

#include "checks.h"

enum { kHeight = 9, kWidth = 12, kPixels = kHeight * kWidth, kMasks = 2, kFrames = 5 };
enum { kRadiances = kFrames * kMasks, kListed = 10 };

// The same two masks in three forms. In the lists, the pixel of 6 comes in two parts.
static const int32_t boxes[] = {2, 3, 2, 3, 4, 7, 3, 1};
static const int16_t by_row[] = {1, 2, 3, 4, 5, 6, 7, -8, 9};
static const int16_t by_column[] = {1, 4, 2, 5, 3, 6, 7, -8, 9};
static const int32_t reticles[kListed] = {1, 1, 1, 0, 0, 0, 0, 0, 0, 0};
static const int32_t rows[kListed] = {6, 5, 4, 3, 2, 2, 2, 3, 3, 3};
static const int32_t columns[kListed] = {7, 7, 7, 5, 3, 4, 5, 3, 4, 5};
static const double values[kListed] = {9, -8, 7, 2.5, 1, 2, 3, 4, 5, 3.5};

static const double dx[kFrames] = {0, 1, -2.25, 0.1, 3}, dy[kFrames] = {0, -1, 0.5, 1.3, 0};
static float frames[kFrames * kPixels];
static reticle_client* client;
static reticle_samples* samples;

static reticle_session* open_with(reticle_set* set, int order, int edge) {
  reticle_session_options* options;
  reticle_session* session;
  uint32_t id;
  OK(reticle_session_options_create(&options));
  OK(reticle_session_options_set_edge(options, edge));
  OK(reticle_session_create(client, kHeight, kWidth, RETICLE_FLOAT32, order, options, &session));
  reticle_session_options_destroy(options);
  OK(reticle_session_attach(session, set, &id));
  OK(reticle_samples_set_spin(samples, id, 0, kMasks));
  return session;
}

static int stack(reticle_session* session, double* radiances) {
  return reticle_session_process_stack(session, kFrames, frames, sizeof frames, samples, radiances,
                                       kRadiances);
}

static int read_frames(void* state, int64_t first, int64_t count, void* pixels, size_t bytes) {
  (void)state, (void)count;
  memcpy(pixels, frames + first * kPixels, bytes);
  return 0;
}

static int take_rows(void* state, int64_t first, int64_t count, const double* taken, size_t size) {
  (void)count;
  memcpy((double*)state + first * kMasks, taken, size * sizeof *taken);
  return 0;
}

static int are_equal(const void* a, const void* b) {
  return memcmp(a, b, kRadiances * sizeof(double)) == 0;
}

static void one_by_one_under_dense_masks(int order, double* radiances) {
  float masks[kMasks][kHeight][kWidth] = {0};
  reticle_set* set;
  for (int i = 0; i < kListed; ++i) masks[reticles[i]][rows[i]][columns[i]] += (float)values[i];
  OK(reticle_set_create(kMasks, kHeight, kWidth, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, masks,
                        sizeof masks, &set));
  reticle_session* session = open_with(set, order, RETICLE_EDGE_ZERO);
  for (size_t f = 0; f < kFrames; ++f) {
    OK(reticle_samples_set_offsets(samples, dx + f, dy + f, 1));
    OK(reticle_session_process(session, frames + f * kPixels, sizeof frames / kFrames, NULL,
                               samples, radiances + f * kMasks, kMasks));
  }
  reticle_session_destroy(session);
  reticle_set_destroy(set);
}

static void gives_the_plain_bits(reticle_set* set, int order) {
  double expected[kRadiances], packed[kRadiances], streamed[kRadiances];
  reticle_stack* reader;
  one_by_one_under_dense_masks(order, expected);
  reticle_session* session = open_with(set, order, RETICLE_EDGE_ERROR);
  OK(reticle_samples_set_frame_offsets(samples, dx, dy, kFrames));
  OK(stack(session, packed));
  OK(reticle_stack_create_from_reader(kFrames, read_frames, NULL, &reader));
  OK(reticle_session_stream_stack(session, reader, samples, take_rows, streamed));
  REQUIRE(expected[0] != 0 && are_equal(packed, expected) && are_equal(streamed, expected));
  reticle_stack_destroy(reader);
  reticle_session_destroy(session);
}

static void refuses_wrong_offsets(reticle_set* set) {
  const double far[kFrames] = {0, 0, 0, 5, 0}, lost[kFrames] = {0, NAN, 0, 0, 0};
  double radiances[kRadiances];
  reticle_session* session = open_with(set, RETICLE_ROW_MAJOR, RETICLE_EDGE_ERROR);
  OK(reticle_samples_set_frame_offsets(samples, far, dy, kFrames));
  FAILS(stack(session, radiances), RETICLE_INVALID_ARGUMENT, "frame 3: ");
  OK(reticle_samples_set_frame_offsets(samples, dx, lost, kFrames));
  FAILS(stack(session, radiances), RETICLE_INVALID_ARGUMENT, "frame 1: ");
  OK(reticle_samples_set_frame_offsets(samples, dx, dy, kFrames - 1));
  FAILS(stack(session, radiances), RETICLE_INVALID_ARGUMENT, "offset");
  FAILS(reticle_session_submit(session, frames, sizeof frames / kFrames, NULL, samples),
        RETICLE_INVALID_ARGUMENT, "only for stacks");
  OK(reticle_samples_set_frame_offsets(samples, NULL, NULL, 0));
  OK(stack(session, radiances));
  reticle_session_destroy(session);
}

static void refuses_wrong_sets(void) {
  const int32_t over_the_edge[] = {2, 3, 2, 3, 7, 7, 3, 1}, negative[] = {2, 3, 2, 3, 4, 7, -3, 1};
  reticle_session* session;
  reticle_set* set;
  uint32_t id;
  FAILS(
      reticle_set_create_sparse(kMasks, 6, kWidth, reticles, rows, columns, values, kListed, &set),
      RETICLE_INVALID_ARGUMENT, "reticle 1");
  FAILS(reticle_set_create_from_patches(kMasks, kHeight, kWidth, RETICLE_INT16, RETICLE_ROW_MAJOR,
                                        1, negative, 8, by_row, sizeof by_row, &set),
        RETICLE_INVALID_ARGUMENT, "patch 1");
  OK(reticle_set_create_from_patches(kMasks, kHeight, kWidth, RETICLE_INT16, RETICLE_ROW_MAJOR, 1,
                                     over_the_edge, 8, by_row, sizeof by_row, &set));
  OK(reticle_session_create(client, kHeight, kWidth, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, NULL,
                            &session));
  FAILS(reticle_session_attach(session, set, &id), RETICLE_INVALID_ARGUMENT, " 1");
  reticle_session_destroy(session);
  reticle_session_destroy(open_with(set, RETICLE_ROW_MAJOR, RETICLE_EDGE_ZERO));
  reticle_set_destroy(set);
  // No flag of a server could raise this limit.
  FAILS(reticle_samples_set_spin(samples, 1, 0, INT32_MAX), RETICLE_OUT_OF_RANGE, "the limit");
  REQUIRE(strstr(reticle_error_message(), "reticled") == NULL);
}

int main(void) {
  reticle_set* sets[3];
  for (int i = 0; i < kFrames * kPixels; ++i) frames[i] = (float)(i % 103) / 7;
  OK(reticle_client_create(NULL, &client));
  OK(reticle_samples_create(&samples));
  OK(reticle_set_create_sparse(kMasks, kHeight, kWidth, reticles, rows, columns, values, kListed,
                               &sets[0]));
  OK(reticle_set_create_from_patches(kMasks, kHeight, kWidth, RETICLE_INT16, RETICLE_ROW_MAJOR, 1,
                                     boxes, 8, by_row, sizeof by_row, &sets[1]));
  OK(reticle_set_create_from_patches(kMasks, kHeight, kWidth, RETICLE_INT16, RETICLE_COLUMN_MAJOR,
                                     1, boxes, 8, by_column, sizeof by_column, &sets[2]));
  refuses_wrong_offsets(sets[0]);
  refuses_wrong_sets();
  for (int i = 0; i < 3; ++i) {
    gives_the_plain_bits(sets[i], RETICLE_ROW_MAJOR);
    gives_the_plain_bits(sets[i], RETICLE_COLUMN_MAJOR);
    reticle_set_destroy(sets[i]);
  }
  reticle_samples_destroy(samples);
  reticle_client_destroy(client);
  puts("passed");
  return 0;
}
