// What a server says about itself and its work.
#ifndef RETICLE_NODE_H_
#define RETICLE_NODE_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "reticle/geometry.h"
#include "reticle/limits.h"
#include "reticle/pixel_type.h"

namespace reticle {

struct NodeInfo {
  std::string name;     // The host's name.
  std::string version;  // The server's release.
  std::string backend;  // "cuda" or "cpu".
  std::string device;   // The hardware's name, for people to read.
  Limits limits;
  std::vector<std::string> features = {};  // The additions to the protocol that the node knows.
  uint64_t instance = 0;                   // A random number for the node's process.
  int64_t session_device_bytes = 0;  // The most that one session's scene and sets could ever have.
};

// How busy a node is.
struct NodeLoad {
  // Each open session counts for the share of the last second or so in which it had work there.
  double busy_sessions = 0;
  double speed = 0;         // Roughly how many processor cores the device is worth at present.
  int32_t free_places = 0;  // How many more sessions the caller's tenant could open.
};

// Where one frame's time on the server went.
struct Timings {
  std::chrono::nanoseconds queue{};
  std::chrono::nanoseconds device{};  // The batches that it ran in, copies included.
  int32_t batch_frames = 0;           // The number of frames in its last batch.
};

struct SessionInfo {
  uint64_t id = 0;  // The session's number in the server's log.
  std::string label;
  std::string peer;
  Shape scene;
  PixelType type = PixelType::kFloat32;
  int32_t sets = 0;
  int64_t frames = 0;
  std::chrono::duration<double> age{};
};

struct MemoryUse {
  int64_t used = 0;  // Both numbers are bytes.
  int64_t budget = 0;
};

struct ServerInfo {
  NodeInfo node;
  std::vector<uint32_t> numerics_versions;
  // The count and the two kinds of memory cover all tenants.
  int32_t session_count = 0;
  MemoryUse device_memory;
  MemoryUse host_memory;
  // The caller's tenant, and that tenant's sessions.
  std::string tenant;
  std::vector<SessionInfo> sessions;
  NodeLoad load = {};  // An engine in this process counts no session as busy.
};

}  // namespace reticle

#endif  // RETICLE_NODE_H_
