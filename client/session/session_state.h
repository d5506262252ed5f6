#ifndef RETICLE_CLIENT_SESSION_SESSION_STATE_H_
#define RETICLE_CLIENT_SESSION_SESSION_STATE_H_

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "client/session/gpu_input.h"
#include "client/session/pool.h"
#include "client/session/set_source.h"
#include "client/session/transport.h"
#include "core/model/scene_layout.h"

namespace reticle::client {

// The part of a Session that is the same on every transport: it checks the caller's arguments,
// makes core's requests of them, and keeps the answers until they are collected. Session says what
// each call does.
class SessionState {
 public:
  SessionState(const Pool& pool, const SessionOptions& options);

  absl::Status Open();
  absl::StatusOr<SetId> Attach(const ReticleSet& pixels, std::optional<Recipe> recipe);
  absl::Status Release(SetId set);
  absl::StatusOr<std::vector<double>> Process(const Scene& scene, const Samples& samples);
  absl::StatusOr<std::vector<double>> ProcessStack(const Stack& frames, const Samples& samples);
  absl::Status ProcessStack(const Stack& frames, const Samples& samples, const TakeRows& take);
  absl::Status ProcessOnGpu(const Scene& scene, const Samples& samples,
                            std::span<double> radiances);
  absl::Status ProcessStackOnGpu(const Stack& frames, const Samples& samples,
                                 std::span<double> radiances,
                                 const std::function<absl::Status(int64_t)>& progress);
  absl::StatusOr<std::vector<double>> Adjoint(std::span<const double> weights,
                                              const Samples& samples);
  absl::Status Adjoint(std::span<const double> weights, const Samples& samples,
                       std::span<double> images);
  absl::Status AdjointOnGpu(const GpuImages& weights, const Samples& samples,
                            std::span<double> images);
  absl::StatusOr<std::vector<double>> Compose(const Scene& scene);
  absl::Status Submit(const Scene& scene, const Samples& samples);
  absl::StatusOr<std::vector<double>> Collect();
  bool CanCollect();
  void Withdraw(int64_t frames);

  int64_t uncollected() const { return std::ssize(answers_) + std::ssize(unreceived_); }
  const SessionOptions& options() const { return options_; }
  const SessionStatus& status() const { return status_; }

 private:
  // A checked scene, where the transport can read it.
  struct Reachable {
    SceneView view;
    std::optional<GpuInput> given = {};  // If the caller's is on a GPU.
  };

  absl::Status CheckScene(const Scene& scene) const;
  absl::Status CheckImages(const GpuImages& images) const;
  absl::StatusOr<Reachable> Reach(const Scene& scene);
  absl::StatusOr<SampleList> ListSamples(const Samples& samples) const;
  // Returns the number of frames.
  absl::StatusOr<int64_t> CheckStack(const Stack& frames) const;
  // `gpu_radiances` is given only for frames on a GPU. `take` must then not read its rows.
  absl::Status RunStack(const Stack& frames, const Samples& samples, const TakeRows& take,
                        std::optional<std::span<double>> gpu_radiances = {});
  // The weights have been checked, and `images` has room for their rows.
  absl::Status RunAdjoint(SampleList samples, const Weights& weights, Destination images);
  absl::Status Send(const Scene& scene, const Samples& samples, Transport::Wait wait);
  // Gives the frame its id, the scene and the layers, and sends it. The caller has just taken
  // `trust_changes` from previous_scene_was_sent_.
  absl::Status Send(const Scene& scene, SceneView view, bool trust_changes, Operation operation,
                    Transport::Wait wait, Destination radiances = {});
  // Waits for the answer to the frame that has just been sent.
  absl::StatusOr<std::vector<double>> AwaitNewest();
  const std::byte* DarkPixels();
  Answer Receive();
  // Keeps the next answer for Collect.
  void ReceiveAhead();
  SceneLayout layout() const { return {options_.scene, options_.type}; }
  absl::StatusOr<std::vector<double>> Deliver(Answer answer);

  const SessionOptions options_;
  SessionStatus status_;
  const std::unique_ptr<Transport> transport_;

  std::map<SetId, SharedOutline> sets_;
  uint64_t frames_made_ = 0;
  // The caller's rectangles are relative to its previous scene, and so say nothing if that scene
  // never reached the transport.
  bool previous_scene_was_sent_ = false;
  bool previous_scene_was_dark_ = false;
  PixelType previous_type_ = options_.type;  // A dark scene keeps it, since a change has a cost.
  std::vector<std::byte> copy_from_gpu_;     // Of the latest scene, for a transport with no GPU.
  // From calloc, whose pages take no memory while they are only read.
  std::unique_ptr<void, void (*)(void*)> dark_{nullptr, std::free};
  std::deque<uint64_t> unreceived_;  // The ids of the frames that the transport owes an answer.
  std::deque<Answer> answers_;  // Received on the way to a later frame's, and not yet collected.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_SESSION_STATE_H_
