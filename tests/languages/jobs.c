// Runs the jobs of reference.cc, row-major and column-major. A result that can be had in several
// ways is printed once for each.

#include <inttypes.h>
#include <math.h>

#include "checks.h"

enum { kHeight = 70, kWidth = 150, kMaskHeight = 66, kMaskWidth = 140, kMasks = 5, kFrames = 9 };
enum { kPixels = kHeight * kWidth, kStackRadiances = kFrames * kMasks };

static int type, order;

static size_t bytes_of(int pixel_type, size_t pixels) {
  return pixels << (pixel_type - RETICLE_UINT8);
}

static int place_of(int height, int width, int row, int column) {
  return order == RETICLE_ROW_MAJOR ? row * width + column : column * height + row;
}

static void put(int pixel_type, void* pixels, int place, double value) {
  if (pixel_type == RETICLE_UINT8) ((uint8_t*)pixels)[place] = (uint8_t)value;
  if (pixel_type == RETICLE_UINT16) ((uint16_t*)pixels)[place] = (uint16_t)value;
  if (pixel_type == RETICLE_FLOAT32) ((float*)pixels)[place] = (float)value;
  if (pixel_type == RETICLE_FLOAT64) ((double*)pixels)[place] = value;
}

static void* fill(int pixel_type, int height, int width, int first, int count, void* pixels) {
  for (int image = 0; image < count; ++image) {
    for (int row = 0; row < height; ++row) {
      for (int column = 0; column < width; ++column) {
        const int value = (row * 131 + column * 71 + (first + image) * 37 + row * column) % 251;
        put(pixel_type, pixels, image * height * width + place_of(height, width, row, column),
            pixel_type >= RETICLE_FLOAT32 ? value / 7.0
                                          : value * (pixel_type == RETICLE_UINT8 ? 1 : 257));
      }
    }
  }
  return pixels;
}

static void print(const char* name, const double* values, size_t count) {
  static const char* const types[] = {"uint8", "uint16", "float32", "float64"};
  printf("%s %s", types[type - RETICLE_UINT8], name);
  for (size_t i = 0; i < count; ++i) {
    uint64_t bits;
    memcpy(&bits, &values[i], sizeof bits);
    printf(" %016" PRIX64, bits);
  }
  printf("\n");
}

static reticle_session* session;
static reticle_samples* samples;
static double scene[kPixels], room[kFrames * kPixels];

static void process(const char* name, const reticle_scene_options* options, size_t count) {
  double radiances[12];
  OK(reticle_session_process(session, scene, bytes_of(type, kPixels), options, samples, radiances,
                             count));
  print(name, radiances, count);
}

static reticle_set* make_set(int pixel_type, int height, int width, int first, int count,
                             double full_scale) {
  reticle_set* set;
  OK(reticle_set_create(count, height, width, pixel_type, order, full_scale,
                        fill(pixel_type, height, width, first, count, room),
                        bytes_of(pixel_type, (size_t)count * height * width), &set));
  return set;
}

// The session keeps what it needs of the set.
static uint32_t attach(reticle_set* set) {
  uint32_t id;
  OK(reticle_session_attach(session, set, &id));
  reticle_set_destroy(set);
  return id;
}

static int load_mask(void* state, int32_t index, void* pixels, size_t bytes) {
  REQUIRE(state == &order && bytes == sizeof(double) * kMaskHeight * kMaskWidth);
  fill(RETICLE_FLOAT64, kMaskHeight, kMaskWidth, 20 + index, 1, pixels);
  return 0;
}

// Every way of making the masks must give the same set.
static uint32_t attach_masks(void) {
  reticle_set* sets[3] = {make_set(RETICLE_FLOAT32, kMaskHeight, kMaskWidth, 20, kMasks, 1)};
  OK(reticle_set_create_from_loader(kMasks, kMaskHeight, kMaskWidth, RETICLE_FLOAT64, order, 1,
                                    load_mask, NULL, &order, session, &sets[1]));
  reticle_set_builder* builder;
  OK(reticle_set_builder_create(kMasks, kMaskHeight, kMaskWidth, &builder));
  for (int i = kMasks - 1; i >= 0; --i) {
    float pixels[kMaskHeight * kMaskWidth];
    OK(reticle_set_read(sets[0], i, order, pixels, sizeof pixels / sizeof(float)));
    OK(reticle_set_builder_put(builder, i, RETICLE_FLOAT32, order, pixels, sizeof pixels));
  }
  OK(reticle_set_builder_build(builder, &sets[2]));
  reticle_set_builder_destroy(builder);

  char digests[3][32];
  uint32_t id = 0;
  for (int i = 0; i < 3; ++i) {
    int32_t count, height, width;
    OK(reticle_set_shape(sets[i], &count, &height, &width));
    REQUIRE(count == kMasks && height == kMaskHeight && width == kMaskWidth);
    OK(reticle_set_digest(sets[i], digests[i], 32));
    REQUIRE(memcmp(digests[i], digests[0], 32) == 0);
    if (id != 0) OK(reticle_session_release(session, id));
    id = attach(sets[i]);
    OK(reticle_samples_set_spin(samples, id, 3, 7));
    process("spin", NULL, 7);
  }
  return id;
}

static int read_frames(void* state, int64_t first, int64_t frames, void* pixels, size_t bytes) {
  REQUIRE(state == &order && bytes == bytes_of(type, (size_t)frames * kPixels));
  fill(type, kHeight, kWidth, (int)first, (int)frames, pixels);
  return 0;
}

static int take_rows(void* state, int64_t first, int64_t frames, const double* radiances,
                     size_t count) {
  REQUIRE(count == (size_t)frames * kMasks);
  memcpy((double*)state + first * kMasks, radiances, count * sizeof(double));
  return 0;
}

static void stream(reticle_stack* stack) {
  double radiances[kStackRadiances] = {0};
  OK(reticle_session_stream_stack(session, stack, samples, take_rows, radiances));
  print("stack", radiances, kStackRadiances);
  reticle_stack_destroy(stack);
}

static void run_stacks(uint32_t masks) {
  const double dx = 2, dy = -1;
  const int64_t pixel = (int64_t)bytes_of(type, 1), frame = pixel * kPixels;
  double radiances[kStackRadiances];
  OK(reticle_samples_set_spin(samples, masks, 0, kMasks));
  OK(reticle_samples_set_offsets(samples, &dx, &dy, 1));
  OK(reticle_session_process_stack(session, kFrames, fill(type, kHeight, kWidth, 0, kFrames, room),
                                   kFrames * frame, samples, radiances, kStackRadiances));
  print("stack", radiances, kStackRadiances);

  // A scan of 3 x 3, whose frames lie in memory from the last to the first.
  for (int i = 0; i < kFrames; ++i)
    fill(type, kHeight, kWidth, kFrames - 1 - i, 1, (char*)room + i * frame);
  const int64_t lengths[] = {3, 3, kHeight, kWidth};
  const int64_t strides[] = {-3 * frame, -frame, pixel * place_of(kHeight, kWidth, 1, 0),
                             pixel * place_of(kHeight, kWidth, 0, 1)};
  reticle_stack* stack;
  OK(reticle_stack_create_strided(room, kFrames * frame, (kFrames - 1) * frame, lengths, strides, 4,
                                  &stack));
  stream(stack);
  OK(reticle_stack_create_from_reader(kFrames, read_frames, &order, &stack));
  stream(stack);
}

static void adjoint(const char* name, int rows, int each) {
  double weights[4 * kMasks], some[4 * kPixels / 97 + 1];
  const size_t count = (size_t)rows * each, size = (size_t)rows * kPixels;
  for (int i = 0; i < rows * each; ++i) weights[i] = (i * 5 % 13 - 6) / 7.0;
  OK(reticle_session_adjoint(session, rows, weights, count, samples, room, size));

  // A call that is refused, or that has no rows, leaves the images as they were.
  weights[count - 1] = INFINITY;
  FAILS(reticle_session_adjoint(session, rows, weights, count, samples, room, size),
        RETICLE_INVALID_ARGUMENT, "finite");
  OK(reticle_session_adjoint(session, 0, NULL, 0, samples, NULL, 0));
  size_t taken = 0;
  for (int i = 0; i < rows * kPixels; i += 97) {
    const int pixel = i % kPixels;
    some[taken++] = room[i - pixel + place_of(kHeight, kWidth, pixel / kWidth, pixel % kWidth)];
  }
  print(name, some, taken);
}

static void run_pipeline(uint32_t masks) {
  static const char* const names[] = {"first", "second", "third"};
  OK(reticle_samples_set_spin(samples, masks, 0, kMasks));
  for (int frame = 1; frame <= 3; ++frame) {
    OK(reticle_session_submit(session, fill(type, kHeight, kWidth, frame, 1, room),
                              bytes_of(type, kPixels), NULL, samples));
  }
  for (size_t i = 0; i < 3; ++i) {
    size_t frames, count;
    double radiances[kMasks];
    OK(reticle_session_uncollected(session, &frames, &count));
    REQUIRE(frames == 3 - i && count == kMasks);
    OK(reticle_session_collect(session, radiances, count));
    print(names[i], radiances, count);
  }
}

static void run_template(void) {
  const double degrees[] = {10.5, -200};
  reticle_set* picture = make_set(RETICLE_FLOAT32, 20, 24, 40, 1, 1);
  uint32_t wheel;
  OK(reticle_session_attach_template(session, picture, 12, 33, 40, RETICLE_BILINEAR, &wheel));
  reticle_set_destroy(picture);
  OK(reticle_samples_set_spin(samples, wheel, 0, 12));
  process("template", NULL, 12);
  OK(reticle_samples_set_angles(samples, wheel, degrees, 2));
  process("angles", NULL, 2);
}

static void run_layers_and_changes(uint32_t masks, uint32_t bytes) {
  double values[20];
  reticle_scene_options* options;
  OK(reticle_samples_set_spin(samples, masks, 0, kMasks));
  OK(reticle_scene_options_create(&options));
  OK(reticle_scene_options_add_layer(options, masks, 1, 3.5, -2, 30, 0.5, 2, RETICLE_ADD));
  OK(reticle_scene_options_add_layer(options, bytes, 0, -20, 10, 0, 1, 0.75, RETICLE_OCCLUDE));
  process("layers", options, kMasks);
  OK(reticle_session_compose(session, scene, bytes_of(type, kPixels), options, room, kPixels));
  for (int i = 0; i < 20; ++i) values[i] = room[place_of(kHeight, kWidth, 30, 60 + i)];
  print("composed", values, 20);
  OK(reticle_scene_options_set_dark(options));
  OK(reticle_session_process(session, NULL, 0, options, samples, values, kMasks));
  print("dark", values, kMasks);

  const int32_t rectangle[] = {40, 7, 1, 1};
  OK(reticle_session_process(session, scene, bytes_of(type, kPixels), NULL, samples, values,
                             kMasks));
  put(type, scene, place_of(kHeight, kWidth, 40, 7), 99);
  OK(reticle_scene_options_clear(options));
  OK(reticle_scene_options_set_changes(options, rectangle, 4));
  process("changed", options, kMasks);
  put(type, scene, place_of(kHeight, kWidth, 9, 100), type >= RETICLE_FLOAT32 ? NAN : 0);
  process("missing", NULL, kMasks);
  reticle_scene_options_destroy(options);
}

static void run_jobs(const reticle_client* client) {
  reticle_session_options* options;
  OK(reticle_session_options_create(&options));
  OK(reticle_session_options_set_edge(options, RETICLE_EDGE_ZERO));
  OK(reticle_session_options_set_missing(options, RETICLE_MISSING_SKIP));
  OK(reticle_session_create(client, kHeight, kWidth, type, order, options, &session));
  reticle_session_options_destroy(options);
  fill(type, kHeight, kWidth, 0, 1, scene);
  const uint32_t masks = attach_masks();

  const int32_t indices[] = {4, 0, 2};
  const double dx[] = {1, -2.5, 30}, dy[] = {0, 1.25, -3};
  OK(reticle_samples_set_indices(samples, masks, indices, 3));
  OK(reticle_samples_set_offsets(samples, dx, dy, 3));
  process("offsets", NULL, 3);
  adjoint("adjoint", 1, 3);
  run_stacks(masks);
  adjoint("adjoints", 4, kMasks);  // Its samples are those of the stacks.
  run_pipeline(masks);
  const uint32_t bytes = attach(make_set(RETICLE_UINT8, kMaskHeight, kMaskWidth, 30, 2, 255));
  OK(reticle_samples_set_spin(samples, bytes, 0, 2));
  process("bytes", NULL, 2);
  run_template();
  run_layers_and_changes(masks, bytes);
  reticle_session_destroy(session);
}

int main(void) {
  reticle_client* client;
  OK(reticle_client_create(NULL, &client));
  OK(reticle_samples_create(&samples));
  for (order = RETICLE_ROW_MAJOR; order <= RETICLE_COLUMN_MAJOR; ++order) {
    for (type = RETICLE_UINT8; type <= RETICLE_FLOAT64; ++type) run_jobs(client);
  }
  reticle_samples_destroy(samples);
  reticle_client_destroy(client);
  return 0;
}
