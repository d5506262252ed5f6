// A non-blocking TCP or Unix socket.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_SOCKET_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_SOCKET_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/address.h"
#include "util/descriptor.h"

namespace reticle::client {

// Begins a connection to an address from Resolve, and does not wait for it. If it is refused, the
// first read or write says so.
absl::StatusOr<Descriptor> Dial(const Address& address);

// A connection whose calls never wait, and never raise SIGPIPE. Its errors are UNAVAILABLE.
class Socket {
 public:
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}
  virtual ~Socket() = default;

  // Returns how many bytes were taken.
  virtual absl::StatusOr<size_t> Write(std::span<const iovec> pieces);
  // Returns how many bytes were read. Call it until that is 0, and again once poll() says to. The
  // end of the connection is an error.
  virtual absl::StatusOr<size_t> Read(std::span<std::byte> buffer);
  virtual bool is_encrypted() const { return false; }

  int descriptor() const { return descriptor_.get(); }
  // Whether the kernel had no room for all of the last write. Call Write again when it has, even
  // with no pieces.
  bool is_full() const { return full_; }
  // Counts the bytes that the kernel has taken, and the other end has not yet acknowledged.
  int64_t UnacknowledgedBytes() const;

  // Ends the connection, for every process that has it open.
  void Shutdown();
  // Closes this process's descriptor, and sends nothing.
  void Forget() { descriptor_ = Descriptor(); }

 private:
  Descriptor descriptor_;
  bool full_ = false;
  bool drained_ = false;  // The last read emptied the kernel's buffer.
  // The kernel reports an error only once. If a write gets it, Read must repeat it.
  absl::Status write_error_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_SOCKET_H_
