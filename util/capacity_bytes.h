#ifndef RETICLE_UTIL_CAPACITY_BYTES_H_
#define RETICLE_UTIL_CAPACITY_BYTES_H_

#include <cstdint>
#include <vector>

namespace reticle {

// The memory that some vectors have allocated, whether or not they use it all.
template <typename... T>
int64_t CapacityBytes(const std::vector<T>&... lists) {
  return static_cast<int64_t>(((lists.capacity() * sizeof(T)) + ...));
}

}  // namespace reticle

#endif  // RETICLE_UTIL_CAPACITY_BYTES_H_
