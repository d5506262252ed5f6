// Reads a MEX function's arguments, and raises MATLAB's errors. Raising does not return, so a call
// keeps each handle that it makes in `held`, where the error can free it.
#ifndef RETICLE_CLIENT_MATLAB_ARGUMENTS_H_
#define RETICLE_CLIENT_MATLAB_ARGUMENTS_H_

#include <reticle/c.h>
#include <stddef.h>

#include "mex.h"

// The handles of the call in progress.
extern struct Held {
  reticle_client_options* client_options;
  reticle_client* client;
  reticle_session_options* session_options;
  reticle_session* session;
  reticle_set* set;
  reticle_samples* samples;
  reticle_scene_options* scene_options;
  reticle_stack* stack;
  reticle_info* info;
} held;

void free_held(void);

// Raises reticle:INVALID_ARGUMENT.
void refuse(const char* format, ...) __attribute__((noreturn, format(printf, 1, 2)));
// Raises the library's error, as reticle:UNAVAILABLE or the like, unless the code is RETICLE_OK.
void check(int code);

// Arguments that are pairs of a name and a value.
typedef struct {
  int count;
  const mxArray** items;
} Pairs;

// Refuses any name that is not in `names`, which lists each after a space.
Pairs read_pairs(int count, const mxArray* items[], const char* names);
// Returns NULL if the option was not given.
const mxArray* value_of(Pairs pairs, const char* name);

// `name` is for errors. MATLAB frees the text and the numbers when the call ends.
const char* read_text(const mxArray* value, const char* name);
const double* read_numbers(const mxArray* value, const char* name);
double read_number(const mxArray* value, const char* name);
int32_t to_integer(double number, const char* name);
int32_t read_integer(const mxArray* value, const char* name);
// Reads [height width], or one number for both.
void read_size(const mxArray* value, int32_t* height, int32_t* width);
// Returns `first` plus the value's place in `words`, which lists each after a space.
int read_choice(const mxArray* value, const char* name, const char* words, int first);

// An array of row x column x anything. Classes that the library lacks are converted to double.
typedef struct {
  const mxArray* array;
  const void* pixels;
  size_t bytes;
  int type;
  int32_t height;
  int32_t width;
  int64_t count;
} Images;

Images read_images(const mxArray* value, const char* name);
// Returns the array, or a copy of it as double, which MATLAB frees when the call ends.
const mxArray* as_double(const mxArray* value);

#endif  // RETICLE_CLIENT_MATLAB_ARGUMENTS_H_
