// Closes a file descriptor when its owner goes.
#ifndef RETICLE_UTIL_DESCRIPTOR_H_
#define RETICLE_UTIL_DESCRIPTOR_H_

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace reticle {

// Owns a file descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(number_);
  }

  bool valid() const { return number_ >= 0; }
  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }
  Descriptor Duplicate() const { return Descriptor(fcntl(number_, F_DUPFD_CLOEXEC, 0)); }

 private:
  int number_;
};

}  // namespace reticle

#endif  // RETICLE_UTIL_DESCRIPTOR_H_
