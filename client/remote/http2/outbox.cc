#include "client/remote/http2/outbox.h"

#include <algorithm>
#include <utility>

#include "util/status_macros.h"

namespace reticle::client {
namespace {

// Below this size, copying the bytes is cheaper than giving the kernel one more piece.
constexpr size_t kLeastViewBytes = 256;

}  // namespace

void Outbox::AddCopy(Bytes bytes) {
  if (bytes.empty()) return;
  if (pieces_.empty() || pieces_.back().iov_base != nullptr) pieces_.push_back({nullptr, 0});
  copies_.insert(copies_.end(), bytes.begin(), bytes.end());
  pieces_.back().iov_len += bytes.size();
}

void Outbox::AddView(Bytes bytes) {
  if (bytes.size() < kLeastViewBytes) return AddCopy(bytes);
  pieces_.push_back({const_cast<std::byte*>(bytes.data()), bytes.size()});
}

absl::StatusOr<bool> Outbox::WriteTo(Socket& socket) {
  if (!std::exchange(is_writing_, true)) {
    std::byte* copy = copies_.data();
    for (iovec& piece : pieces_) {
      if (piece.iov_base == nullptr) piece.iov_base = std::exchange(copy, copy + piece.iov_len);
    }
  }
  bool wrote = false;
  do {
    RETICLE_ASSIGN_OR_RETURN(size_t taken, socket.Write(std::span(pieces_).subspan(next_)));
    if (taken == 0) break;
    wrote = true;
    while (taken > 0) {
      iovec& piece = pieces_[next_];
      const size_t part = std::min(taken, piece.iov_len);
      piece = {static_cast<std::byte*>(piece.iov_base) + part, piece.iov_len - part};
      taken -= part;
      if (piece.iov_len == 0) ++next_;
    }
  } while (next_ < pieces_.size() && !socket.is_full());
  if (next_ == pieces_.size()) Clear();
  return wrote;
}

void Outbox::Clear() {
  pieces_.clear();
  copies_.clear();
  next_ = 0;
  is_writing_ = false;
}

}  // namespace reticle::client
