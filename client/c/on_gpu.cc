// The C functions for pixels in a GPU's memory. stacks.cc and adjoint.cc each have one more.

#include "client/c/handles.h"

int reticle_set_create_from_gpu(int32_t count, int32_t height, int32_t width, int type, int order,
                                double full_scale, const void* pixels, size_t bytes, void* stream,
                                reticle_set** set) {
  return reticle::c::Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_ASSIGN_OR_RETURN(
        const auto format,
        reticle::c::ImageFormat::OfSet(count, {height, width}, type, order, full_scale));
    RETICLE_RETURN_IF_ERROR(format.Check(pixels, bytes, count));
    RETICLE_ASSIGN_OR_RETURN(
        auto made, reticle::ReticleSet::FromGpu(format.OnGpu(pixels, count, stream), full_scale));
    return reticle_set{std::move(made)};
  });
}

int reticle_session_process_on_gpu(reticle_session* session, const void* pixels, size_t bytes,
                                   const reticle_scene_options* options,
                                   const reticle_samples* samples, double* radiances, size_t count,
                                   void* stream) {
  return reticle::c::CallSession(session, [&] {
    const absl::Status other_arguments = reticle::c::CheckSamplesOfFrame(samples, radiances, count);
    RETICLE_ASSIGN_OR_RETURN(const reticle::Scene scene,
                             session->scenes.Next(other_arguments, pixels, bytes, options, stream));
    return session->session.ProcessOnGpu(scene, samples->samples, {radiances, count});
  });
}

int reticle_session_process_stack_on_gpu(reticle_session* session, int64_t frames,
                                         const void* pixels, size_t bytes,
                                         const reticle_samples* samples, double* radiances,
                                         size_t count, void* stream) {
  return reticle::c::CallSession(session, [&] {
    RETICLE_RETURN_IF_ERROR(
        reticle::c::CheckPackedStack(*session, frames, pixels, bytes, samples, radiances, count));
    const reticle::Stack stack = session->scenes.format().OnGpu(pixels, frames, stream);
    return session->session.ProcessStackOnGpu(stack.At(samples->frame_offsets), samples->samples,
                                              {radiances, count});
  });
}
