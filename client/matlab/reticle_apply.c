// radiances = reticle_apply(frames, masks, NAME, VALUE, ...). reticle_apply.m has its help.

#include "calls.h"

void mexFunction(int nlhs, mxArray* plhs[], int nrhs, const mxArray* prhs[]) {
  free_held();  // In case MATLAB itself ended the last call, for want of memory.
  mexAtExit(free_all);
  if (nrhs < 2 || nlhs > 1) refuse("the call is radiances = reticle_apply(frames, masks, ...)");
  const Images frames = read_images(prhs[0], "frames");
  const Images masks = read_images(prhs[1], "masks");
  const Pairs pairs = read_pairs(nrhs - 2, prhs + 2, " dx dy" SESSION_OPTIONS CLIENT_OPTIONS);

  make_session(make_client(pairs), frames.height, frames.width, frames.type, pairs);
  sample_all(masks, pairs);
  plhs[0] = run_stack(held.session, frames, mxGetDimensions(masks.array) + 2,
                      mxGetNumberOfDimensions(masks.array) - 2);
  free_held();
}
