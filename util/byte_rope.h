#ifndef RETICLE_UTIL_BYTE_ROPE_H_
#define RETICLE_UTIL_BYTE_ROPE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace reticle {

using Bytes = std::span<const std::byte>;

// Bytes left where the transport received them, in pieces of any size and alignment, so that they
// are copied just once, to where they are used.
class ByteRope {
 public:
  ByteRope() = default;
  // `owner` keeps the pieces alive. Without one, they must outlive the rope.
  explicit ByteRope(std::vector<Bytes> pieces, std::shared_ptr<const void> owner = nullptr)
      : pieces_(std::move(pieces)), owner_(std::move(owner)) {
    for (const Bytes piece : pieces_) size_ += std::ssize(piece);
  }

  int64_t size() const { return size_; }
  std::span<const Bytes> pieces() const { return pieces_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  std::vector<Bytes> pieces_;
  std::shared_ptr<const void> owner_;
  int64_t size_ = 0;
};

// Reads a rope, which must outlive it, from the front. No call may ask for more than remaining().
class RopeReader {
 public:
  explicit RopeReader(const ByteRope& rope) : rest_(rope.pieces()), remaining_(rope.size()) {}

  int64_t remaining() const { return remaining_; }

  // Passes the next `size` bytes to `consume`, a piece at a time.
  template <typename Consume>
  void Read(int64_t size, const Consume& consume) {
    remaining_ -= size;
    while (size > 0) {
      const int64_t taken = std::min<int64_t>(size, std::ssize(Peek()));
      consume(piece_.first(taken));
      piece_ = piece_.subspan(taken);
      size -= taken;
    }
  }

  // The next bytes that are in one piece. There must be some.
  Bytes Peek() {
    while (piece_.empty()) {
      piece_ = rest_.front();
      rest_ = rest_.subspan(1);
    }
    return piece_;
  }

  void Skip(int64_t size) {
    Read(size, [](Bytes /*piece*/) {});
  }

  void CopyTo(std::byte* destination, int64_t size) {
    Read(size, [&](Bytes piece) {
      std::memcpy(destination, piece.data(), piece.size());
      destination += piece.size();
    });
  }

 private:
  Bytes piece_;
  std::span<const Bytes> rest_;
  int64_t remaining_;
};

}  // namespace reticle

#endif  // RETICLE_UTIL_BYTE_ROPE_H_
