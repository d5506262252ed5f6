// images = reticle_adjoint(weights, masks, NAME, VALUE, ...). reticle_adjoint.m has its help.

#include "calls.h"

void mexFunction(int nlhs, mxArray* plhs[], int nrhs, const mxArray* prhs[]) {
  free_held();  // In case MATLAB itself ended the last call, for want of memory.
  mexAtExit(free_all);
  if (nrhs < 2 || nlhs > 1) refuse("the call is images = reticle_adjoint(weights, masks, ...)");
  const Images masks = read_images(prhs[1], "masks");
  const Weights weights = read_weights(prhs[0], mxGetDimensions(masks.array) + 2,
                                       mxGetNumberOfDimensions(masks.array) - 2);
  const Pairs pairs = read_pairs(nrhs - 2, prhs + 2, " size dx dy" SESSION_OPTIONS CLIENT_OPTIONS);
  const mxArray* size = value_of(pairs, "size");
  int32_t height = masks.height;
  int32_t width = masks.width;
  if (size) read_size(size, &height, &width);

  make_session(make_client(pairs), height, width, RETICLE_FLOAT32, pairs);
  sample_all(masks, pairs);
  plhs[0] = run_adjoint(held.session, height, width, weights);
  free_held();
}
