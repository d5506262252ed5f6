// An adapter that gives Reticle the interface of a simulation's own in-process class. Copy it, and
// fit its names and types to the class that it replaces.
#ifndef RETICLE_EXAMPLES_RETICLE_PROCESSOR_H_
#define RETICLE_EXAMPLES_RETICLE_PROCESSOR_H_

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "reticle/embedded.h"

// Errors are thrown as std::runtime_error.
class ReticleProcessor {
 public:
  ReticleProcessor(reticle::Shape scene, reticle::Shape reticle, int reticles, int samples)
      : scene_pixels_(scene.pixels()),
        reticle_pixels_(reticle.pixels()),
        samples_(samples),
        builder_(reticle, reticles),
        session_(Value(Value(reticle::ConnectOrEmbed()).Open({.scene = scene}))) {}

  // The pixels are copied. The set goes to the server with the next frame.
  void uploadReticle(int index, const float* pixels) {
    Check(builder_.Set(index, std::span(pixels, reticle_pixels_)));
    if (set_) Check(session_.Release(*set_));
    set_.reset();
  }

  // Runs a spin scan from reticle `first`.
  void Process(int first, const float* scene, double* results) {
    Run(reticle::Samples::Spin(Set(), first, samples_), scene, results);
  }

  // Runs a conical scan. Each array has a value for every sample.
  void Process(const int* indices, const float* scene, double* results, const int* dx,
               const int* dy) {
    std::vector<reticle::Offset> offsets(samples_);
    for (int i = 0; i < samples_; ++i) offsets[i] = {dx[i], dy[i]};
    Run(reticle::Samples::Conical(Set(), {indices, indices + samples_}, offsets), scene, results);
  }

 private:
  static void Check(const absl::Status& status) {
    if (!status.ok()) throw std::runtime_error(status.ToString());
  }

  template <typename T>
  static T Value(absl::StatusOr<T> result) {
    Check(result.status());
    return *std::move(result);
  }

  reticle::SetId Set() {
    if (!set_) set_ = Value(session_.Attach(Value(builder_.Build())));
    return *set_;
  }

  void Run(const reticle::Samples& samples, const float* scene, double* results) {
    std::ranges::copy(Value(session_.Process(std::span(scene, scene_pixels_), samples)), results);
  }

  size_t scene_pixels_;
  size_t reticle_pixels_;
  int samples_;
  reticle::ReticleSetBuilder builder_;
  reticle::Session session_;
  std::optional<reticle::SetId> set_;
};

#endif  // RETICLE_EXAMPLES_RETICLE_PROCESSOR_H_
