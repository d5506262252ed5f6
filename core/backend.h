// What the engine asks of a device. A back end trusts its caller: shapes, indices and rectangles
// have been checked before they arrive here.
#ifndef RETICLE_CORE_BACKEND_H_
#define RETICLE_CORE_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/byte_rope.h"
#include "core/placement.h"
#include "core/resampling.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle {

// Owns memory on a back end's device. Only that back end may dereference the address. Destroying
// it may block.
using DeviceMemory = std::shared_ptr<std::byte>;

// Rows and reticles follow one another with no padding.
struct DeviceScene {
  std::byte* pixels = nullptr;
  Shape shape;
  PixelType type = PixelType::kFloat32;
};

struct DeviceSet {
  const float* pixels = nullptr;
  SetShape shape;
};

// Overwrites `rects` in order, so the later wins where two overlap. `pixels` holds the rows of
// each in turn.
struct Edit {
  DeviceScene scene;
  std::span<const Rect> rects;
  const ByteRope* pixels = nullptr;
};

// Writes a radiance, in host memory, for each placement. Whatever lies outside the scene is dark.
struct Scan {
  DeviceScene scene;
  DeviceSet set;
  std::span<const Placement> placements;
  std::span<double> radiances;
  // If set, sample i's reticle is the template at degrees[i], which is finite. Of `set`, only the
  // reticle's shape then counts, which is the resampling's, and the placements' indices are
  // ignored.
  const Resampling* resampling = nullptr;
  std::span<const double> degrees = {};

  // `count` of the samples, from `first`.
  Scan Slice(size_t first, size_t count) const {
    return {scene,
            set,
            placements.subspan(first, count),
            radiances.subspan(first, count),
            resampling,
            resampling != nullptr ? degrees.subspan(first, count) : degrees};
  }
};

// All the edits, at most one for each scene, and then all the scans.
struct Batch {
  std::span<const Edit> edits;
  std::span<const Scan> scans;
};

// A queue into the device, with its own scratch memory, for one thread at a time. Lanes run side
// by side, so one's copies overlap another's arithmetic; a scene that one of them edits must be in
// no other's batch.
class Lane {
 public:
  virtual ~Lane() = default;

  // Runs a batch of any size to its end. After an error the device cannot be trusted.
  virtual absl::Status Run(const Batch& batch) = 0;
};

struct BackendInfo {
  std::string name;    // "cuda" or "cpu".
  std::string device;  // For people to read.
  int lanes = 1;       // How many lanes it takes to keep the device busy.
  // The most multiplications that one session may put in a batch, and that a whole batch may hold.
  // The first sets how long a frame can be kept waiting by another session's.
  int64_t turn_products = 0;
  int64_t batch_products = 0;
  // Whether the device is the host, so that a scan can read a scene in any memory.
  bool shares_host_memory = false;
};

// Thread-safe. It must outlive its lanes and its memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  // The device's free memory, or nothing if it shares the host's.
  virtual std::optional<int64_t> FreeBytes() const = 0;

  // What an allocation of `bytes` takes from the device.
  virtual int64_t Footprint(int64_t bytes) const = 0;

  // Uninitialised memory. RESOURCE_EXHAUSTED, if there is too little, leaves the device usable.
  virtual absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) = 0;

  // Both are complete, and visible to every lane, when they return.
  virtual absl::Status Zero(std::byte* destination, int64_t bytes) = 0;
  virtual absl::Status Write(std::byte* destination, Bytes source) = 0;

  // Makes `rows` rows, from `first_row`, of the set of `count` reticles that begins at `set`. Rows
  // are numbered through the whole set, and reticle k is at AngleOf(k, count). Like Write, it is
  // complete and visible to every lane when it returns.
  virtual absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row,
                              int64_t rows, float* set) = 0;

  virtual absl::StatusOr<std::unique_ptr<Lane>> NewLane() = 0;
};

}  // namespace reticle

#endif  // RETICLE_CORE_BACKEND_H_
