// Implements the methods of ReticleSession.m, as reticle_session_mex(COMMAND, SESSION, ...).

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"

// An open session. MATLAB holds only its number, so a stale one is an error and not a crash.
typedef struct SessionEntry {
  struct SessionEntry* next;
  double number;
  reticle_session* handle;
  int32_t height;
  int32_t width;
  int type;
} SessionEntry;

static SessionEntry* sessions;
static double sessions_made;

static const char* const kClasses[] = {"uint8", "uint16", "single", "double",
                                       "int8",  "int16",  "int32",  "uint32"};
#define SAMPLE_OPTIONS " indices angles dx dy"

static SessionEntry** find_session(const mxArray* value) {
  const double number = read_number(value, "the session");
  SessionEntry** link = &sessions;
  while (*link != NULL && (*link)->number != number) link = &(*link)->next;
  if (*link == NULL) refuse("the session is not open");
  return link;
}

static void free_session(SessionEntry** link) {
  SessionEntry* session = *link;
  *link = session->next;
  reticle_session_destroy(session->handle);
  free(session);
}

static void unload(void) {
  while (sessions != NULL) free_session(&sessions);
  free_all();
}

static mxArray* open_session(int count, const mxArray* in[]) {
  SessionEntry made = {sessions, sessions_made + 1, NULL, 0, 0, RETICLE_FLOAT64};
  read_size(in[0], &made.height, &made.width);
  const Pairs pairs = read_pairs(count - 1, in + 1, " class" SESSION_OPTIONS CLIENT_OPTIONS);
  const mxArray* type = value_of(pairs, "class");
  const char* classes = " uint8 uint16 single double int8 int16 int32 uint32";
  if (type) made.type = read_choice(type, "class", classes, RETICLE_UINT8);
  make_session(make_client(pairs), made.height, made.width, made.type, pairs);
  SessionEntry* session = malloc(sizeof(SessionEntry));
  if (session == NULL) refuse("there is no memory for a session");
  made.handle = held.session;
  held.session = NULL;
  *session = made;
  sessions = session;
  mexLock();  // `clear all` would otherwise unload this file, and close the session.
  return mxCreateDoubleScalar(++sessions_made);
}

// In MATLAB, an attached set is a struct of these two numbers.
static const char* set_fields[] = {"id", "count"};
typedef struct {
  uint32_t id;
  int32_t count;
} Set;

static Set read_set(const mxArray* value) {
  double fields[2];
  for (int i = 0; i < 2; ++i) {
    const int is_one = value != NULL && mxIsStruct(value) && mxGetNumberOfElements(value) == 1;
    const mxArray* field = is_one ? mxGetField(value, 0, set_fields[i]) : NULL;
    if (field == NULL) refuse("a set must be what attach returned");
    fields[i] = read_number(field, set_fields[i]);
  }
  return (Set){(uint32_t)to_integer(fields[0], "id"), to_integer(fields[1], "count")};
}

// Converts a reticle's number, counted from 1, to the library's index.
static int32_t to_index(Set set, double number) {
  const int32_t index = to_integer(number, "an index");
  if (index < 1 || index > set.count) {
    refuse("there is no reticle %d; the set has %d, counted from 1", index, set.count);
  }
  return index - 1;
}

static mxArray* attach(const SessionEntry* session, int count, const mxArray* in[]) {
  const Pairs pairs = read_pairs(count - 1, in + 1, " full_scale count size interpolation");
  const mxArray* full_scale = value_of(pairs, "full_scale");
  const mxArray* rotations = value_of(pairs, "count");
  const mxArray* size = value_of(pairs, "size");
  const mxArray* method = value_of(pairs, "interpolation");
  Set set = {0, make_set(read_images(in[0], "masks"),
                         full_scale ? read_number(full_scale, "full_scale") : 1)};
  if (rotations || size || method) {
    int32_t height = 0;
    int32_t width = 0;
    if (size) read_size(size, &height, &width);
    set.count = rotations ? read_integer(rotations, "count") : 100;
    const int interpolation = method
                                  ? read_choice(method, "interpolation",
                                                " nearest bilinear bicubic area", RETICLE_NEAREST)
                                  : RETICLE_AREA;
    check(reticle_session_attach_template(session->handle, held.set, set.count, height, width,
                                          interpolation, &set.id));
  } else {
    check(reticle_session_attach(session->handle, held.set, &set.id));
  }
  mxArray* result = mxCreateStructMatrix(1, 1, 2, set_fields);
  const double fields[] = {set.id, set.count};
  for (int i = 0; i < 2; ++i) mxSetFieldByNumber(result, 0, i, mxCreateDoubleScalar(fields[i]));
  return result;
}

// Makes held.samples, and returns how many samples there are.
static size_t make_samples(Set set, Pairs pairs) {
  const mxArray* indices = value_of(pairs, "indices");
  const mxArray* angles = value_of(pairs, "angles");
  if (indices && angles) refuse("give indices or angles, not both");
  const size_t count =
      indices || angles ? mxGetNumberOfElements(indices ? indices : angles) : (size_t)set.count;
  check(reticle_samples_create(&held.samples));
  if (angles) {
    check(reticle_samples_set_angles(held.samples, set.id, read_numbers(angles, "angles"), count));
  } else if (indices) {
    if (mxIsLogical(indices)) refuse("indices is logical; pass find() of it");
    const double* numbers = read_numbers(indices, "indices");
    int32_t* list = mxCalloc(count + 1, sizeof(int32_t));
    for (size_t i = 0; i < count; ++i) list[i] = to_index(set, numbers[i]);
    check(reticle_samples_set_indices(held.samples, set.id, list, count));
  } else {
    if (set.count == 0) refuse("the set stores no reticles, so give angles");
    check(reticle_samples_set_spin(held.samples, set.id, 0, set.count));
  }
  place_samples(pairs);
  return count;
}

// Returns NULL if the layer has no such field, or if the field is empty.
static const mxArray* field_of(const mxArray* layers, size_t layer, const char* name) {
  const mxArray* field = mxGetField(layers, (mwIndex)layer, name);
  return field != NULL && !mxIsEmpty(field) ? field : NULL;
}

static double number_of(const mxArray* layers, size_t layer, const char* name, double usual) {
  const mxArray* field = field_of(layers, layer, name);
  return field != NULL ? read_number(field, name) : usual;
}

static void add_layers(const mxArray* layers) {
  if (layers == NULL || mxIsEmpty(layers)) return;
  if (!mxIsStruct(layers)) refuse("layers must be a struct array, not %s", mxGetClassName(layers));
  for (int i = 0; i < mxGetNumberOfFields(layers); ++i) {
    const char* name = mxGetFieldNameByNumber(layers, i);
    read_choice(mxCreateString(name), "a layer's field", " set index dx dy angle scale gain mode",
                0);
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz")] != '\0')
      refuse("the layers' field %s must be in lower case", name);
  }
  for (size_t i = 0; i < mxGetNumberOfElements(layers); ++i) {
    const Set set = read_set(field_of(layers, i, "set"));
    const mxArray* mode = field_of(layers, i, "mode");
    check(reticle_scene_options_add_layer(
        held.scene_options, set.id, to_index(set, number_of(layers, i, "index", 1)),
        number_of(layers, i, "dx", 0), number_of(layers, i, "dy", 0),
        number_of(layers, i, "angle", 0), number_of(layers, i, "scale", 1),
        number_of(layers, i, "gain", 1),
        mode ? read_choice(mode, "mode", " add occlude", RETICLE_ADD) : RETICLE_ADD));
  }
}

static Images read_frames(const SessionEntry* session, const mxArray* value) {
  Images frames = read_images(value, "the scene");
  if (frames.type >= RETICLE_INT8 && session->type == RETICLE_FLOAT64)
    frames = read_images(as_double(value), "the scene");
  if (frames.height != session->height || frames.width != session->width) {
    refuse("the scene is %d x %d, but the session was opened for %d x %d", frames.height,
           frames.width, session->height, session->width);
  }
  if (frames.type != session->type) {
    const char* wanted = kClasses[session->type - RETICLE_UINT8];
    refuse(
        "the scene is %s, but the session's class is %s; pass %s(scene), or open it with another "
        "'class'",
        mxGetClassName(value), wanted, wanted);
  }
  return frames;
}

// Reads one scene, and makes held.scene_options. With layers, the scene [] is dark.
static Images read_scene(const SessionEntry* session, const mxArray* value, const mxArray* layers) {
  check(reticle_scene_options_create(&held.scene_options));
  add_layers(layers);
  if (layers != NULL && mxIsNumeric(value) && mxIsEmpty(value)) {
    check(reticle_scene_options_set_dark(held.scene_options));
    return (Images){NULL};
  }
  const Images scene = read_frames(session, value);
  if (scene.count != 1) refuse("the scene has more than two axes; use process_stack");
  return scene;
}

static mxArray* run_frame(const SessionEntry* session, bool wait, int count, const mxArray* in[]) {
  const Pairs pairs = read_pairs(count - 2, in + 2, SAMPLE_OPTIONS " layers");
  const Images scene = read_scene(session, in[0], value_of(pairs, "layers"));
  const size_t samples = make_samples(read_set(in[1]), pairs);
  if (!wait) {
    check(reticle_session_submit(session->handle, scene.pixels, scene.bytes, held.scene_options,
                                 held.samples));
    return NULL;
  }
  mxArray* radiances = mxCreateDoubleMatrix(1, (mwSize)samples, mxREAL);
  check(reticle_session_process(session->handle, scene.pixels, scene.bytes, held.scene_options,
                                held.samples, mxGetData(radiances), samples));
  return radiances;
}

static mxArray* collect(const SessionEntry* session) {
  size_t frames = 0;
  size_t samples = 0;
  check(reticle_session_uncollected(session->handle, &frames, &samples));
  mxArray* radiances = mxCreateDoubleMatrix(1, (mwSize)samples, mxREAL);
  check(reticle_session_collect(session->handle, mxGetData(radiances), samples));
  return radiances;
}

static mxArray* uncollected(const SessionEntry* session) {
  size_t frames = 0;
  size_t samples = 0;
  check(reticle_session_uncollected(session->handle, &frames, &samples));
  return mxCreateDoubleScalar((double)frames);
}

static mxArray* process_stack(const SessionEntry* session, int count, const mxArray* in[]) {
  const Pairs pairs = read_pairs(count - 2, in + 2, SAMPLE_OPTIONS);
  const Images frames = read_frames(session, in[0]);
  const mwSize samples = (mwSize)make_samples(read_set(in[1]), pairs);
  return run_stack(session->handle, frames, &samples, 1);
}

static mxArray* adjoint(const SessionEntry* session, int count, const mxArray* in[]) {
  const Pairs pairs = read_pairs(count - 2, in + 2, SAMPLE_OPTIONS);
  const mwSize samples = (mwSize)make_samples(read_set(in[1]), pairs);
  return run_adjoint(session->handle, session->height, session->width,
                     read_weights(in[0], &samples, 1));
}

static mxArray* compose(const SessionEntry* session, const mxArray* in[]) {
  const Images scene = read_scene(session, in[0], in[1]);
  mxArray* pixels = mxCreateDoubleMatrix(session->height, session->width, mxREAL);
  check(reticle_session_compose(session->handle, scene.pixels, scene.bytes, held.scene_options,
                                mxGetData(pixels), mxGetNumberOfElements(pixels)));
  return pixels;
}

// Returns a cell array with a column for each fact: its name, and its value.
static mxArray* status(const SessionEntry* session) {
  size_t size = 0;
  check(reticle_session_status(session->handle, &held.info));
  check(reticle_info_size(held.info, &size));
  mxArray* facts = mxCreateCellMatrix(2, (mwSize)size);
  for (size_t i = 0; i < size; ++i) {
    const char* name = NULL;
    const char* text = NULL;
    double number = 0;
    check(reticle_info_name(held.info, i, &name));
    check(reticle_info_text(held.info, name, &text));
    const int is_number = reticle_info_number(held.info, name, &number) == RETICLE_OK;
    mxSetCell(facts, (mwIndex)(2 * i), mxCreateString(name));
    mxSetCell(facts, (mwIndex)(2 * i + 1),
              is_number ? mxCreateDoubleScalar(number) : mxCreateString(text));
  }
  return facts;
}

static mxArray* run(const char* command, int count, const mxArray* in[]) {
  if (strcmp(command, "open") == 0) return open_session(count, in);
  SessionEntry** link = find_session(in[0]);
  const SessionEntry* session = *link;
  --count;
  ++in;
  if (count >= 2 && strcmp(command, "process") == 0) return run_frame(session, true, count, in);
  if (count >= 2 && strcmp(command, "submit") == 0) return run_frame(session, false, count, in);
  if (count >= 2 && strcmp(command, "process_stack") == 0) return process_stack(session, count, in);
  if (count >= 2 && strcmp(command, "adjoint") == 0) return adjoint(session, count, in);
  if (count == 2 && strcmp(command, "compose") == 0) return compose(session, in);
  if (count >= 1 && strcmp(command, "attach") == 0) return attach(session, count, in);
  if (strcmp(command, "collect") == 0) return collect(session);
  if (strcmp(command, "uncollected") == 0) return uncollected(session);
  if (strcmp(command, "status") == 0) return status(session);
  if (count == 1 && strcmp(command, "release") == 0) {
    check(reticle_session_release(session->handle, read_set(in[0]).id));
  } else if (strcmp(command, "close") == 0) {
    free_session(link);
    mexUnlock();
  } else {
    refuse("%s has the wrong arguments; see help ReticleSession", command);
  }
  return NULL;
}

void mexFunction(int nlhs, mxArray* plhs[], int nrhs, const mxArray* prhs[]) {
  free_held();  // In case MATLAB itself ended the last call, for want of memory.
  mexAtExit(unload);
  if (nrhs < 2 || nlhs > 1) refuse("use ReticleSession, which calls this");
  mxArray* result = run(read_text(prhs[0], "the command"), nrhs - 1, prhs + 1);
  if (result != NULL) plhs[0] = result;
  free_held();
}
