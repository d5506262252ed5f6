#include "arguments.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct Held held;

void free_held(void) {
  reticle_client_options_destroy(held.client_options);
  reticle_client_destroy(held.client);
  reticle_session_options_destroy(held.session_options);
  reticle_session_destroy(held.session);
  reticle_set_destroy(held.set);
  reticle_samples_destroy(held.samples);
  reticle_scene_options_destroy(held.scene_options);
  reticle_stack_destroy(held.stack);
  reticle_info_destroy(held.info);
  held = (struct Held){NULL};
}

__attribute__((noreturn)) static void raise_error(int code, const char* message) {
  char id[64];
  snprintf(id, sizeof id, "reticle:%s", reticle_code_name(code));
  free_held();
  mexErrMsgIdAndTxt(id, "%s", message);
  __builtin_unreachable();
}

void refuse(const char* format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  raise_error(RETICLE_INVALID_ARGUMENT, message);
}

void check(int code) {
  if (code != RETICLE_OK) raise_error(code, reticle_error_message());
}

// Calls one of MATLAB's own functions.
static const mxArray* call(const char* function, const mxArray* argument) {
  mxArray* in = (mxArray*)argument;
  mxArray* out = NULL;
  if (mexCallMATLABWithTrap(1, &out, 1, &in, function) != NULL) {
    refuse("%s() failed on a %s array", function, mxGetClassName(argument));
  }
  return out;
}

// Returns the place of `word` among `words`, ignoring case, or -1.
static int place_of(const char* word, const char* words) {
  for (int place = 0; *words == ' '; ++place) {
    const size_t length = strcspn(++words, " ");
    if (strlen(word) == length && strncasecmp(word, words, length) == 0) return place;
    words += length;
  }
  return -1;
}

Pairs read_pairs(int count, const mxArray* items[], const char* names) {
  for (int i = 0; i < count; i += 2) {
    const char* name = read_text(items[i], "an option's name");
    if (place_of(name, names) < 0)
      refuse("there is no option '%s' here; there are:%s", name, names);
    if (i + 1 == count) refuse("the option '%s' has no value", name);
  }
  return (Pairs){count, items};
}

const mxArray* value_of(Pairs pairs, const char* name) {
  for (int i = pairs.count - 2; i >= 0; i -= 2) {
    if (strcasecmp(read_text(pairs.items[i], name), name) == 0) return pairs.items[i + 1];
  }
  return NULL;
}

const char* read_text(const mxArray* value, const char* name) {
  if (mxIsClass(value, "string")) value = call("char", value);
  if (!mxIsChar(value) || mxGetM(value) > 1) {
    refuse("%s must be one line of text, not a %s array", name, mxGetClassName(value));
  }
  // Octave frees memory from mxMalloc when the call ends, but not mxArrayToString's.
  char* text = mxArrayToString(value);
  const size_t size = strlen(text) + 1;
  char* copy = memcpy(mxMalloc(size), text, size);
  mxFree(text);
  return copy;
}

static const mxArray* as_full_and_real(const mxArray* value, const char* name) {
  if (mxIsClass(value, "gpuArray")) refuse("%s is on a GPU; pass gather() of it", name);
  if (!mxIsNumeric(value) && !mxIsLogical(value)) {
    refuse("%s must be numeric or logical, not %s", name, mxGetClassName(value));
  }
  if (mxIsComplex(value)) refuse("%s is complex; pass real() or abs() of it", name);
  return mxIsSparse(value) ? call("full", value) : value;
}

const mxArray* as_double(const mxArray* value) {
  return mxIsDouble(value) ? value : call("double", value);
}

const double* read_numbers(const mxArray* value, const char* name) {
  return mxGetData(as_double(as_full_and_real(value, name)));
}

double read_number(const mxArray* value, const char* name) {
  const double* numbers = read_numbers(value, name);
  if (mxGetNumberOfElements(value) != 1) refuse("%s must be one number", name);
  return numbers[0];
}

int32_t to_integer(double number, const char* name) {
  if (!(number >= -INT32_MAX && number <= INT32_MAX) || (int32_t)number != number) {
    refuse("%s must be a whole number of 32 bits, not %.15g", name, number);
  }
  return (int32_t)number;
}

int32_t read_integer(const mxArray* value, const char* name) {
  return to_integer(read_number(value, name), name);
}

void read_size(const mxArray* value, int32_t* height, int32_t* width) {
  const double* sides = read_numbers(value, "size");
  const size_t count = mxGetNumberOfElements(value);
  if (count != 1 && count != 2) refuse("size must be [rows columns]");
  *height = to_integer(sides[0], "size");
  *width = to_integer(sides[count - 1], "size");
}

int read_choice(const mxArray* value, const char* name, const char* words, int first) {
  const char* word = read_text(value, name);
  const int place = place_of(word, words);
  if (place < 0) refuse("%s is '%s', but must be one of:%s", name, word, words);
  return first + place;
}

// Returns the array's reticle_type, or 0 if the library has no such type.
static int type_of(const mxArray* array) {
  if (mxIsLogical(array) || mxIsUint8(array)) return RETICLE_UINT8;
  if (mxIsUint16(array)) return RETICLE_UINT16;
  if (mxIsInt8(array)) return RETICLE_INT8;
  if (mxIsInt16(array)) return RETICLE_INT16;
  if (mxIsInt32(array)) return RETICLE_INT32;
  if (mxIsUint32(array)) return RETICLE_UINT32;
  if (mxIsSingle(array)) return RETICLE_FLOAT32;
  return mxIsDouble(array) ? RETICLE_FLOAT64 : 0;
}

Images read_images(const mxArray* value, const char* name) {
  value = as_full_and_real(value, name);
  if (type_of(value) == 0) value = as_double(value);
  const mwSize* sides = mxGetDimensions(value);
  Images images = {value,
                   mxGetData(value),
                   mxGetNumberOfElements(value) * mxGetElementSize(value),
                   type_of(value),
                   to_integer((double)sides[0], "the number of rows"),
                   to_integer((double)sides[1], "the number of columns"),
                   1};
  for (mwSize axis = 2; axis < mxGetNumberOfDimensions(value); ++axis)
    images.count *= (int64_t)sides[axis];
  return images;
}
