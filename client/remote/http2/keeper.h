// The keeper: one thread for the whole process, which keeps connections alive between their
// callers' calls. A client may compute for hours, and its node drops it if pings go unanswered
// meanwhile. The thread runs only while there are connections.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_KEEPER_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_KEEPER_H_

namespace reticle::client {

class KeptConnection {
 public:
  virtual int descriptor() const = 0;

  // Called on the keeper's thread about 20 times a second. It must not wait, or throw.
  virtual void KeepAlive(bool readable) = 0;

  // Called in a forked child, before fork() returns there. The connection is the parent's, so the
  // child must close its descriptor and send nothing. The keeper then forgets it.
  virtual void CloseInChild() = 0;

 protected:
  ~KeptConnection() = default;
};

// Starting and stopping are thread-safe. If no thread can be started, an idle connection may be
// dropped, and its session then moves.
void StartKeeping(KeptConnection& connection);
// Once this returns, the keeper has let go of the connection.
void StopKeeping(KeptConnection& connection);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_KEEPER_H_
