// Tunes a whole process for moving frames. Only a main() may do so, never a library.
#ifndef RETICLE_UTIL_PROCESS_H_
#define RETICLE_UTIL_PROCESS_H_

#include <malloc.h>
#include <openssl/crypto.h>
#include <sys/resource.h>

namespace reticle {

inline void PrepareProcess() {
  // By default malloc returns buffers of a frame's size to the kernel, and the next frame pays a
  // page fault for every 4 KiB.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);

  // The usual soft limit, 1,024 files, is fewer than a full node's connections.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  // gRPC's threads may outlive main(). If one ends while OpenSSL is cleaning up at exit, its state
  // leaks or is freed twice. This works only before any other use of OpenSSL.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

}  // namespace reticle

#endif  // RETICLE_UTIL_PROCESS_H_
