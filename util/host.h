// What this process may use of its machine.
#ifndef RETICLE_UTIL_HOST_H_
#define RETICLE_UTIL_HOST_H_

#include <cstdint>
#include <filesystem>

namespace reticle {

// The least of the machine's memory and the limits of this process's control groups. Tests give
// another `root`, under which /proc and /sys are read.
int64_t HostMemoryBytes(const std::filesystem::path& root = "/");

// The cores that the process may run on, or its control groups' quota, rounded up, if that is less.
int HostCores(const std::filesystem::path& root = "/");

}  // namespace reticle

#endif  // RETICLE_UTIL_HOST_H_
