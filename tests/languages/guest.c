// Tests how the library behaves in a host's process. Run `guest CASE`; main lists the cases.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for feenableexcept.

#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"

enum { kHeight = 75, kWidth = 140, kPixels = kHeight * kWidth, kMasks = 6 };

static float masks[kMasks * kPixels], scene[kPixels];
static double radiances[kMasks];
static reticle_client* client;
static reticle_samples* samples;
static uint32_t id;  // The id of the latest session's set.

static reticle_session* open_session(int order) {
  reticle_session* session;
  reticle_set* set;
  if (client == NULL) OK(reticle_client_create(NULL, &client));
  OK(reticle_session_create(client, kHeight, kWidth, RETICLE_FLOAT32, order, NULL, &session));
  OK(reticle_set_create(kMasks, kHeight, kWidth, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, masks,
                        sizeof masks, &set));
  OK(reticle_session_attach(session, set, &id));
  reticle_set_destroy(set);
  OK(reticle_samples_set_spin(samples, id, 0, kMasks));
  return session;
}

static int process(reticle_session* session) {
  return reticle_session_process(session, scene, sizeof scene, NULL, samples, radiances, kMasks);
}

static int equals_radiances(const void* others) {
  return memcmp(others, (const void*)radiances, sizeof radiances) == 0;
}

static void leaves_signals_alone(void) {
  static struct sigaction before[NSIG], after;
  sigset_t blocked_before, blocked;
  for (int i = 1; i < NSIG; ++i) sigaction(i, NULL, &before[i]);
  sigprocmask(SIG_BLOCK, NULL, &blocked_before);
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  OK(process(session));
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int i = 1; i < NSIG; ++i) {
    REQUIRE(sigaction(i, NULL, &after) != 0 || after.sa_handler == before[i].sa_handler);
    REQUIRE(sigismember(&blocked, i) == sigismember(&blocked_before, i));
  }
  reticle_session_destroy(session);
}

// Fortran programs often trap, and run with their own rounding.
static void ignores_floating_point_modes(void) {
  double usual[kMasks];
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  OK(process(session));
  memcpy(usual, radiances, sizeof usual);
  reticle_session_destroy(session);
  reticle_client_destroy(client);
  client = NULL;

  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  masks[0] = 0;
  feclearexcept(FE_ALL_EXCEPT);
  fesetround(FE_UPWARD);
  feenableexcept(traps);
  session = open_session(RETICLE_ROW_MAJOR);
  OK(process(session));
  REQUIRE(equals_radiances(usual));
  scene[0] = INFINITY;  // This pixel is behind a 0 of the first mask.
  scene[1] = -INFINITY;
  OK(process(session));
  reticle_session_destroy(session);
  REQUIRE(fegetround() == FE_UPWARD && fegetexcept() == traps && fetestexcept(FE_ALL_EXCEPT) == 0);
  REQUIRE(isinf(radiances[0]) && isnan(radiances[1]));
}

static void forks_with_a_session_open(void) {
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  const pid_t child = fork();
  if (child == 0) {
    reticle_session* another;
    FAILS(process(session), RETICLE_FAILED_PRECONDITION, "fork");
    if (getenv("RETICLE_TARGET") == NULL) {
      FAILS(reticle_session_create(client, 1, 1, RETICLE_UINT8, RETICLE_ROW_MAJOR, NULL, &another),
            RETICLE_FAILED_PRECONDITION, "fork");
    } else {
      another = open_session(RETICLE_ROW_MAJOR);
      OK(process(another));
      reticle_session_destroy(another);
    }
    reticle_session_destroy(session);
    reticle_client_destroy(client);
    _exit(0);
  }
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  OK(process(session));
  reticle_session_destroy(session);
}

static int fail_to_read(void* state, int64_t first, int64_t frames, void* pixels, size_t bytes) {
  (void)state, (void)first, (void)frames, (void)pixels, (void)bytes;
  return 7;
}

static int reenter(void* session, int64_t first, int64_t frames, const double* rows, size_t count) {
  (void)first, (void)frames, (void)rows, (void)count;
  FAILS(process(session), RETICLE_FAILED_PRECONDITION, "already in a call");
  return 8;
}

static int fail_to_load(void* state, int32_t index, void* pixels, size_t bytes) {
  (void)state, (void)index, (void)pixels, (void)bytes;
  return 9;
}

static void count_call(void* calls) { ++*(int*)calls; }

static void survives_failing_callbacks(void) {
  const int64_t lengths[] = {4, kHeight, kWidth}, strides[] = {0, 4L * kWidth, 4};
  double usual[kMasks];
  reticle_stack* stack;
  reticle_set* set;
  int freed = 0;
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  OK(process(session));
  memcpy(usual, radiances, sizeof usual);

  OK(reticle_stack_create_from_reader(4, fail_to_read, NULL, &stack));
  FAILS(reticle_session_stream_stack(session, stack, samples, reenter, session), RETICLE_CANCELLED,
        "`read` returned 7");
  reticle_stack_destroy(stack);
  OK(reticle_stack_create_strided(scene, sizeof scene, 0, lengths, strides, 3, &stack));
  FAILS(reticle_session_stream_stack(session, stack, samples, reenter, session), RETICLE_CANCELLED,
        "`take` returned 8");
  reticle_stack_destroy(stack);
  FAILS(reticle_stack_create_strided(scene, sizeof scene, 4, lengths, strides, 3, &stack),
        RETICLE_INVALID_ARGUMENT, "leave its memory");
  FAILS(reticle_set_create_from_loader(2, 3, 3, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, fail_to_load,
                                       count_call, &freed, NULL, &set),
        RETICLE_FAILED_PRECONDITION, "`load` returned 9");
  REQUIRE(set == NULL && freed == 1);

  OK(process(session));
  REQUIRE(equals_radiances(usual));
  reticle_session_destroy(session);
}

static void loses_no_frame_to_a_wrong_call(void) {
  double usual[kMasks];
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  // A session outlives its client.
  reticle_client_destroy(client);
  client = NULL;
  OK(process(session));
  memcpy(usual, radiances, sizeof usual);
  FAILS(reticle_session_collect(session, radiances, kMasks), RETICLE_FAILED_PRECONDITION, "");
  OK(reticle_session_submit(session, scene, sizeof scene, NULL, samples));
  FAILS(reticle_session_submit(session, scene, 4, NULL, samples), RETICLE_INVALID_ARGUMENT,
        "has 4 bytes");
  FAILS(reticle_session_collect(session, radiances, 1), RETICLE_INVALID_ARGUMENT, "must have 6");
  memset(radiances, 0, sizeof radiances);
  OK(reticle_session_collect(session, radiances, kMasks));
  REQUIRE(equals_radiances(usual));
  reticle_session_destroy(session);
}

// A column-major scene is transposed only where it has changed. Its radiances must be those of its
// row-major twin through small changes, large ones, promises, darkness and refusals.
static void follows_a_changing_column_major_scene(void) {
  static float columns[kPixels];
  reticle_session* by_rows = open_session(RETICLE_ROW_MAJOR);
  const uint32_t id_by_rows = id;
  reticle_session* by_columns = open_session(RETICLE_COLUMN_MAJOR);
  reticle_scene_options* options;
  OK(reticle_scene_options_create(&options));
  for (int i = 0; i < kPixels; ++i) columns[i % kWidth * kHeight + i / kWidth] = scene[i];
  srand(1);
  for (int frame = 0; frame < 600; ++frame) {
    int32_t rectangles[3][4];
    const int count = rand() % 4, most = rand() % 12 == 0 ? kWidth : 9;
    for (int i = 0; i < count; ++i) {
      int32_t* at = rectangles[i];
      at[0] = rand() % kHeight;
      at[1] = rand() % kWidth;
      at[2] = 1 + rand() % most % (kHeight - at[0]);
      at[3] = 1 + rand() % most % (kWidth - at[1]);
      for (int row = at[0]; row < at[0] + at[2]; ++row) {
        for (int column = at[1]; column < at[1] + at[3]; ++column) {
          columns[column * kHeight + row] = scene[row * kWidth + column] = (float)(rand() % 999);
        }
      }
    }
    double found[kMasks];
    OK(reticle_samples_set_spin(samples, id, 0, kMasks));
    OK(reticle_scene_options_clear(options));
    const int kind = rand() % 16;
    if (kind == 0) {
      FAILS(reticle_session_process(by_columns, columns, sizeof columns, NULL, samples, found, 1),
            RETICLE_INVALID_ARGUMENT, "radiances");
      continue;
    }
    if (kind == 1) {
      OK(reticle_scene_options_set_dark(options));
      OK(reticle_session_process(by_columns, NULL, 0, options, samples, found, kMasks));
      OK(reticle_scene_options_clear(options));
    } else if (kind < 5) {
      OK(reticle_scene_options_set_changes(options, (const int32_t*)rectangles, 4 * (size_t)count));
    }
    OK(reticle_session_process(by_columns, columns, sizeof columns, options, samples, found,
                               kMasks));
    OK(reticle_samples_set_spin(samples, id_by_rows, 0, kMasks));
    OK(process(by_rows));
    REQUIRE(equals_radiances(found));
  }
  reticle_scene_options_destroy(options);
  reticle_session_destroy(by_rows);
  reticle_session_destroy(by_columns);
}

static void describes_its_node(void) {
  reticle_info* info;
  const char* text;
  double number;
  size_t size;
  reticle_session* session = open_session(RETICLE_ROW_MAJOR);
  OK(process(session));
  OK(reticle_session_status(session, &info));
  OK(reticle_info_size(info, &size));
  OK(reticle_info_name(info, 0, &text));
  REQUIRE(size > 10 && strcmp(text, "address") == 0);
  OK(reticle_info_text(info, "node.version", &text));
  REQUIRE(strcmp(text, reticle_version()) == 0);
  FAILS(reticle_info_number(info, "node.version", &number), RETICLE_INVALID_ARGUMENT, "is text");
  FAILS(reticle_info_text(info, "colour", &text), RETICLE_INVALID_ARGUMENT, "no fact colour");
  reticle_info_destroy(info);
  OK(reticle_client_survey(client, &info));
  OK(reticle_info_number(info, "0.session_count", &number));
  REQUIRE(number == 1);
  reticle_info_destroy(info);
  reticle_session_destroy(session);
}

static int give_up(void* address, const char* failed, int code, const char* message) {
  REQUIRE(strcmp(address, failed) == 0 && code == RETICLE_UNAVAILABLE && *message != '\0');
  return 1;
}

static void reports_a_missing_pool(void) {
  static char address[] = "unix:nobody";
  reticle_client_options* options;
  reticle_session* session;
  OK(reticle_client_options_create(&options));
  OK(reticle_client_options_set_target(options, address));
  OK(reticle_client_options_set_retry_budget(options, 0));
  OK(reticle_client_create(options, &client));
  FAILS(reticle_session_create(client, 1, 1, RETICLE_UINT8, RETICLE_ROW_MAJOR, NULL, &session),
        RETICLE_UNAVAILABLE, address);
  reticle_client_destroy(client);

  OK(reticle_client_options_set_retry_budget(options, 60));
  OK(reticle_client_options_set_on_retry(options, give_up, address));
  OK(reticle_client_create(options, &client));
  FAILS(reticle_session_create(client, 1, 1, RETICLE_UINT8, RETICLE_ROW_MAJOR, NULL, &session),
        RETICLE_CANCELLED, "on_retry");
  REQUIRE(session == NULL);
  reticle_client_options_destroy(options);
}

static void reports_that_memory_ran_out(void) {
  enum { kSide = 4096, kCount = 16 };
  const size_t bytes = (size_t)kCount * kSide * kSide * sizeof(float);
  void* pixels = calloc(bytes, 1);
  struct rlimit before, tight;
  reticle_set* set;
  REQUIRE(pixels != NULL && getrlimit(RLIMIT_AS, &before) == 0);
  tight = before;
  tight.rlim_cur = bytes + bytes / 2;
  REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
  FAILS(reticle_set_create(kCount, kSide, kSide, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, pixels,
                           bytes, &set),
        RETICLE_RESOURCE_EXHAUSTED, "out of memory");
  REQUIRE(setrlimit(RLIMIT_AS, &before) == 0);
  free(pixels);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"signals", leaves_signals_alone},
               {"floating point", ignores_floating_point_modes},
               {"fork", forks_with_a_session_open},
               {"callbacks", survives_failing_callbacks},
               {"wrong calls", loses_no_frame_to_a_wrong_call},
               {"changes", follows_a_changing_column_major_scene},
               {"facts", describes_its_node},
               {"no pool", reports_a_missing_pool},
               {"no memory", reports_that_memory_ran_out}};
  for (int i = 0; i < kMasks * kPixels; ++i) masks[i] = (float)(i % 101) / 7;
  for (int i = 0; i < kPixels; ++i) scene[i] = (float)(i % 103) / 3e3F * (float)(1 << i % 30);
  OK(reticle_samples_create(&samples));
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    if (argc != 2 || strcmp(argv[1], cases[i].name) != 0) continue;
    cases[i].run();
    puts("passed");
  }
  reticle_samples_destroy(samples);
  reticle_client_destroy(client);
  return 0;
}
