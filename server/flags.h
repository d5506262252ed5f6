#ifndef RETICLE_SERVER_FLAGS_H_
#define RETICLE_SERVER_FLAGS_H_

#include <chrono>
#include <string>
#include <variant>

#include "backends/choose.h"
#include "server/server.h"

namespace reticle::server {

// The exit codes of `reticled`.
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

// Returns the flags, or else prints help or an error and returns the exit code.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace reticle::server

#endif  // RETICLE_SERVER_FLAGS_H_
