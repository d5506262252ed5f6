// Gathers the bytes that wait for a socket, so that one system call takes many pieces.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_OUTBOX_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_OUTBOX_H_

#include <sys/uio.h>

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "client/remote/http2/socket.h"
#include "util/byte_rope.h"

namespace reticle::client {

// Once writing has begun, nothing more may be added until the outbox is empty.
class Outbox {
 public:
  bool empty() const { return pieces_.empty(); }

  void AddCopy(Bytes bytes);
  // The bytes must last until they are written, or Clear is called.
  void AddView(Bytes bytes);

  // Writes what the socket takes, and returns whether that was anything.
  absl::StatusOr<bool> WriteTo(Socket& socket);
  void Clear();

 private:
  std::vector<iovec> pieces_;  // Until writing begins, those in copies_ have a null address.
  std::vector<std::byte> copies_;
  size_t next_ = 0;  // The first piece that is not wholly written.
  bool is_writing_ = false;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_OUTBOX_H_
