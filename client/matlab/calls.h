// The steps that reticle_apply and ReticleSession share. Each leaves what it makes in `held`.
#ifndef RETICLE_CLIENT_MATLAB_CALLS_H_
#define RETICLE_CLIENT_MATLAB_CALLS_H_

#include "arguments.h"

// The options that make_client and make_session read.
#define CLIENT_OPTIONS " in_place target token insecure timeout retry_budget backend device threads"
#define SESSION_OPTIONS " edge missing label"

// Calls in place that have none of CLIENT_OPTIONS share one client, since starting an engine can
// take longer than a job. A MEX file frees it with forget_client as it is unloaded.
const reticle_client* make_client(Pairs pairs);
void forget_client(void);

void make_session(const reticle_client* client, int32_t height, int32_t width, int type,
                  Pairs pairs);

// Makes held.set, and returns its number of reticles.
int32_t make_set(Images masks, double full_scale);

// Gives held.samples the offsets in the options dx and dy.
void place_samples(Pairs pairs);

// Returns the radiances of a stack under held.samples. Their axes are the frames' after the first
// two, and then `sample_axes`; a lone frame gives a row.
mxArray* run_stack(reticle_session* session, Images frames, const mwSize* sample_axes,
                   mwSize sample_axis_count);

#endif  // RETICLE_CLIENT_MATLAB_CALLS_H_
