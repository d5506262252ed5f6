// The steps that the MEX files share. Each leaves what it makes in `held`.
#ifndef RETICLE_CLIENT_MATLAB_CALLS_H_
#define RETICLE_CLIENT_MATLAB_CALLS_H_

#include "arguments.h"

// The options that make_client and make_session read.
#define CLIENT_OPTIONS " in_place target token insecure timeout retry_budget backend device threads"
#define SESSION_OPTIONS " edge missing label"

// Calls in place that have none of CLIENT_OPTIONS share one client, since starting an engine can
// take longer than a job.
const reticle_client* make_client(Pairs pairs);
// Frees that client, and `held`. A MEX file calls it as it is unloaded.
void free_all(void);

void make_session(const reticle_client* client, int32_t height, int32_t width, int type,
                  Pairs pairs);

// Makes held.set, and returns its number of reticles.
int32_t make_set(Images masks, double full_scale);

// Gives held.samples the offsets in the options dx and dy.
void place_samples(Pairs pairs);

// Attaches the masks to held.session, and makes held.samples of them all, at dx and dy.
void sample_all(Images masks, Pairs pairs);

// Returns the radiances of a stack under held.samples. Their axes are the frames' after the first
// two, and then `sample_axes`; a lone frame gives a row.
mxArray* run_stack(reticle_session* session, Images frames, const mwSize* sample_axes,
                   mwSize sample_axis_count);

// Weights in the library's order, with a row for each frame. MATLAB frees them when the call ends.
typedef struct {
  const double* values;
  size_t count;
  size_t rows;
  const mwSize* frame_axes;
  mwSize frame_axis_count;
} Weights;

// Reads weights in the shape that run_stack gives. The samples may also lie along one last axis,
// or for a lone frame, down a column.
Weights read_weights(const mxArray* value, const mwSize* sample_axes, mwSize sample_axis_count);

// Returns the adjoint of held.samples. Its axes are the rows, the columns, and then the frames'.
mxArray* run_adjoint(reticle_session* session, int32_t height, int32_t width, Weights weights);

#endif  // RETICLE_CLIENT_MATLAB_CALLS_H_
