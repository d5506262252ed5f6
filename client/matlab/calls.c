#include "calls.h"

#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

static reticle_client* kept_client;
static pid_t kept_by;  // A forked child needs a client of its own.

static void forget_client(void) {
  reticle_client_destroy(kept_client);
  kept_client = NULL;
}

void free_all(void) {
  free_held();
  forget_client();
}

// Returns whether any option was given.
static int read_client_options(Pairs pairs, reticle_client_options* options) {
  const mxArray* target = value_of(pairs, "target");
  const mxArray* token = value_of(pairs, "token");
  const mxArray* insecure = value_of(pairs, "insecure");
  const mxArray* timeout = value_of(pairs, "timeout");
  const mxArray* budget = value_of(pairs, "retry_budget");
  const mxArray* backend = value_of(pairs, "backend");
  const mxArray* device = value_of(pairs, "device");
  const mxArray* threads = value_of(pairs, "threads");
  if (target) check(reticle_client_options_set_target(options, read_text(target, "target")));
  if (token) check(reticle_client_options_set_token(options, read_text(token, "token")));
  if (insecure)
    check(reticle_client_options_set_insecure(options, read_number(insecure, "insecure") != 0));
  if (timeout) check(reticle_client_options_set_timeout(options, read_number(timeout, "timeout")));
  if (budget)
    check(reticle_client_options_set_retry_budget(options, read_number(budget, "retry_budget")));
  if (backend) check(reticle_client_options_set_backend(options, read_text(backend, "backend")));
  if (device) check(reticle_client_options_set_device(options, read_integer(device, "device")));
  if (threads) check(reticle_client_options_set_threads(options, read_integer(threads, "threads")));
  return target || token || insecure || timeout || budget || backend || device || threads;
}

const reticle_client* make_client(Pairs pairs) {
  check(reticle_client_options_create(&held.client_options));
  const char* target = getenv("RETICLE_TARGET");
  const mxArray* choice = value_of(pairs, "in_place");
  const int in_place = choice != NULL && read_number(choice, "in_place") != 0;
  // A client of a pool costs nothing to make, and so follows the environment as it changes.
  if (read_client_options(pairs, held.client_options) ||
      (!in_place && target != NULL && *target != '\0')) {
    check((in_place ? reticle_client_create_in_place : reticle_client_create)(held.client_options,
                                                                              &held.client));
    return held.client;
  }
  if (kept_by != getpid()) forget_client();
  kept_by = getpid();
  if (kept_client == NULL) check(reticle_client_create_in_place(NULL, &kept_client));
  return kept_client;
}

void make_session(const reticle_client* client, int32_t height, int32_t width, int type,
                  Pairs pairs) {
  check(reticle_session_options_create(&held.session_options));
  reticle_session_options* options = held.session_options;
  const mxArray* edge = value_of(pairs, "edge");
  const mxArray* missing = value_of(pairs, "missing");
  const mxArray* label = value_of(pairs, "label");
  if (edge)
    check(reticle_session_options_set_edge(
        options, read_choice(edge, "edge", " error zero", RETICLE_EDGE_ERROR)));
  if (missing)
    check(reticle_session_options_set_missing(
        options, read_choice(missing, "missing", " nan skip", RETICLE_MISSING_NAN)));
  if (label) check(reticle_session_options_set_label(options, read_text(label, "label")));
  check(reticle_session_create(client, height, width, type, RETICLE_COLUMN_MAJOR, options,
                               &held.session));
}

int32_t make_set(Images masks, double full_scale) {
  const int32_t count = to_integer((double)masks.count, "the number of masks");
  check(reticle_set_create(count, masks.height, masks.width, masks.type, RETICLE_COLUMN_MAJOR,
                           full_scale, masks.pixels, masks.bytes, &held.set));
  return count;
}

// Returns `count` offsets: those given, or one repeated, or zeros if the option is absent.
static const double* spread(const mxArray* offset, const char* name, size_t count) {
  double* all = mxCalloc(count + 1, sizeof(double));
  if (offset == NULL) return all;
  const double* given = read_numbers(offset, name);
  const size_t size = mxGetNumberOfElements(offset);
  if (size != 1 && size != count) refuse("dx and dy have different numbers of values");
  for (size_t i = 0; i < count; ++i) all[i] = given[size == 1 ? 0 : i];
  return all;
}

void place_samples(Pairs pairs) {
  const mxArray* dx = value_of(pairs, "dx");
  const mxArray* dy = value_of(pairs, "dy");
  if (dx == NULL && dy == NULL) return;
  size_t count = dx != NULL ? mxGetNumberOfElements(dx) : 1;
  if (count == 1 && dy != NULL) count = mxGetNumberOfElements(dy);
  check(reticle_samples_set_offsets(held.samples, spread(dx, "dx", count), spread(dy, "dy", count),
                                    count));
}

void sample_all(Images masks, Pairs pairs) {
  const int32_t count = make_set(masks, 1);
  uint32_t set_id = 0;
  check(reticle_session_attach(held.session, held.set, &set_id));
  check(reticle_samples_create(&held.samples));
  check(reticle_samples_set_spin(held.samples, set_id, 0, count));
  place_samples(pairs);
}

// MATLAB's array of results, which is frames x samples in column-major order.
typedef struct {
  double* values;
  int64_t frames;
} Radiances;

static int take_rows(void* state, int64_t first, int64_t frames, const double* rows, size_t count) {
  const Radiances* out = state;
  const int64_t samples = (int64_t)count / frames;
  // Transposing a few frames at a time uses whole cache lines of both arrays.
  enum { kBlock = 16 };
  for (int64_t block = 0; block < frames; block += kBlock) {
    for (int64_t sample = 0; sample < samples; ++sample) {
      for (int64_t frame = block; frame < frames && frame < block + kBlock; ++frame) {
        out->values[sample * out->frames + first + frame] = rows[frame * samples + sample];
      }
    }
  }
  return 0;
}

mxArray* run_stack(reticle_session* session, Images frames, const mwSize* sample_axes,
                   mwSize sample_axis_count) {
  const mwSize frame_axes = mxGetNumberOfDimensions(frames.array) - 2;
  const mwSize leading = frame_axes > 0 ? frame_axes : 1;
  mwSize* axes = mxCalloc(leading + sample_axis_count + 1, sizeof(mwSize));
  axes[0] = axes[leading] = 1;
  memcpy(axes, mxGetDimensions(frames.array) + 2, frame_axes * sizeof(mwSize));
  memcpy(axes + leading, sample_axes, sample_axis_count * sizeof(mwSize));
  mxArray* result = mxCreateNumericArray(leading + (sample_axis_count > 0 ? sample_axis_count : 1),
                                         axes, mxDOUBLE_CLASS, mxREAL);

  const int64_t pixel = (int64_t)mxGetElementSize(frames.array);
  const int64_t lengths[] = {frames.count, frames.height, frames.width};
  const int64_t strides[] = {pixel * frames.height * frames.width, pixel, pixel * frames.height};
  check(reticle_stack_create_strided(frames.pixels, frames.bytes, 0, lengths, strides, 3,
                                     &held.stack));
  Radiances out = {mxGetData(result), frames.count};
  check(reticle_session_stream_stack(session, held.stack, held.samples, take_rows, &out));
  return result;
}

// Returns how many of the weights' axes, from the first, are those of the frames.
static mwSize count_frame_axes(const mxArray* weights, size_t samples, const mwSize* sample_axes,
                               mwSize sample_axis_count) {
  const mwSize* axes = mxGetDimensions(weights);
  const mwSize rank = mxGetNumberOfDimensions(weights);
  if (samples == 1) return rank;  // MATLAB drops a last axis of length 1.
  if (rank >= sample_axis_count && memcmp(axes + rank - sample_axis_count, sample_axes,
                                          sample_axis_count * sizeof(mwSize)) == 0) {
    return rank - sample_axis_count;
  }
  if ((size_t)axes[rank - 1] == samples) return rank - 1;
  const int is_transposed = rank == 2 && (size_t)axes[0] == samples;
  if (is_transposed && axes[1] == 1) return 0;
  refuse("weights has %zu values along its last axis, but there are %zu samples%s",
         (size_t)axes[rank - 1], samples,
         is_transposed ? "; if each column is a frame, pass its transpose" : "");
}

Weights read_weights(const mxArray* value, const mwSize* sample_axes, mwSize sample_axis_count) {
  const double* given = read_numbers(value, "weights");
  size_t samples = 1;
  for (mwSize axis = 0; axis < sample_axis_count; ++axis) samples *= (size_t)sample_axes[axis];
  const mwSize* axes = mxGetDimensions(value);
  const mwSize leading = count_frame_axes(value, samples, sample_axes, sample_axis_count);
  size_t rows = 1;
  for (mwSize axis = 0; axis < leading; ++axis) rows *= (size_t)axes[axis];
  const size_t count = mxGetNumberOfElements(value);
  double* values = mxCalloc(count + 1, sizeof(double));
  for (size_t i = 0; i < count; ++i) values[i % rows * samples + i / rows] = given[i];
  return (Weights){values, count, rows, axes, leading};
}

mxArray* run_adjoint(reticle_session* session, int32_t height, int32_t width, Weights weights) {
  mwSize* axes = mxCalloc(2 + weights.frame_axis_count, sizeof(mwSize));
  axes[0] = (mwSize)height;
  axes[1] = (mwSize)width;
  memcpy(axes + 2, weights.frame_axes, weights.frame_axis_count * sizeof(mwSize));
  mxArray* images =
      mxCreateNumericArray(2 + weights.frame_axis_count, axes, mxDOUBLE_CLASS, mxREAL);
  check(reticle_session_adjoint(session, (int64_t)weights.rows, weights.values, weights.count,
                                held.samples, mxGetData(images), mxGetNumberOfElements(images)));
  return images;
}
