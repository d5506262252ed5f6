// A pinned buffer and its mirror on the device. Pixels and tables are appended to the one and reach
// the other in as few copies as keep the bus busy. The caller keeps within the capacity.
#ifndef RETICLE_GPU_STAGING_H_
#define RETICLE_GPU_STAGING_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/model/scene_layout.h"
#include "gpu/cuda_handles.h"
#include "gpu/host_copier.h"
#include "gpu/table_writer.h"
#include "util/byte_rope.h"

namespace reticle::gpu {

class Staging final : public TableWriter {
 public:
  // `stream` must outlive the result.
  static absl::StatusOr<Staging> Create(int64_t capacity, cudaStream_t stream);

  int64_t used() const { return used_; }

  // Returns where the pixels will be on the device, once the stream has run a Send. Many that are
  // pinned already are not copied on the host, and so must last until then.
  absl::StatusOr<const std::byte*> AddPixels(RopeReader& reader, int64_t bytes);

  // Queues such a copy on another stream, to a place in the part that Rewind has set aside.
  // `copier` shares the host's work among threads.
  absl::StatusOr<const std::byte*> PlacePixels(RopeReader& reader, int64_t place, int64_t bytes,
                                               HostCopier& copier, cudaStream_t stream);

  // The same for only these runs of each of the whole `frames`.
  absl::StatusOr<const std::byte*> PlaceRuns(Bytes frames, SceneLayout frame,
                                             std::span<const PixelRun> runs, int64_t place,
                                             HostCopier& copier, cudaStream_t stream);

  // Room for a table that the caller fills before the next Send.
  template <typename T>
  struct Room {
    T* on_host;
    const T* on_device;
  };
  template <typename T>
  Room<T> AddRoom(int64_t count) {
    const int64_t start = Claim(count * int64_t{sizeof(T)});
    return {reinterpret_cast<T*>(host_.get() + start), reinterpret_cast<T*>(device_.get() + start)};
  }

  // Queues a copy of all that has not been sent.
  absl::Status Send() { return SendUpTo(used_); }

  // Drops all but the first `bytes`, which are not sent again. The stream must have finished with
  // the rest.
  void Rewind(int64_t bytes) { used_ = sent_ = bytes; }
  // The same, but it waits for the stream if there is anything to drop.
  absl::Status RewindWhenRead(int64_t bytes);

 private:
  Staging(PinnedBytes host, DeviceBytes device, cudaStream_t stream)
      : host_(std::move(host)), device_(std::move(device)), stream_(stream) {}

  const std::byte* AddBytes(Bytes table) override;
  int64_t Claim(int64_t bytes);
  absl::Status SendUpTo(int64_t end);
  absl::Status Copy(const std::byte* from, int64_t place, int64_t bytes, cudaStream_t stream);

  PinnedBytes host_;
  DeviceBytes device_;
  cudaStream_t stream_;
  int64_t used_ = 0;
  int64_t sent_ = 0;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_STAGING_H_
