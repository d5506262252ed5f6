// Finds how much memory, and how many cores, this process may use.
#ifndef RETICLE_UTIL_HOST_H_
#define RETICLE_UTIL_HOST_H_

#include <cstdint>
#include <filesystem>

namespace reticle {

// Returns the least of the machine's memory and the limits of this process's control groups. Tests
// give another `root`, under which /proc and /sys are read.
int64_t HostMemoryBytes(const std::filesystem::path& root = "/");

// Counts the cores that the process may run on, capped by its control groups' quota, rounded up.
int HostCores(const std::filesystem::path& root = "/");

}  // namespace reticle

#endif  // RETICLE_UTIL_HOST_H_
