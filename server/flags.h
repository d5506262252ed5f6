#ifndef RETICLE_SERVER_FLAGS_H_
#define RETICLE_SERVER_FLAGS_H_

#include <chrono>
#include <string>
#include <variant>

#include "backends/choose.h"
#include "server/server.h"

namespace reticle::server {

// What `reticled` exits with.
inline constexpr int kExitCannotStart = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitDeviceFailed = 70;

struct Flags {
  BackendOptions backend{.owns_process = true};
  Options server;
  std::string metrics_listen;
  std::chrono::milliseconds drain_timeout{};
  std::string log_level;
};

// The flags; or an exit code, after printing help or an error.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace reticle::server

#endif  // RETICLE_SERVER_FLAGS_H_
