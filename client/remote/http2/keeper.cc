#include "client/remote/http2/keeper.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "util/fork_guard.h"
#include "util/signals_blocked.h"

namespace reticle::client {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenRounds{50};

struct Keeper {
  // The mutex is held for a whole round, and across a fork, so no child inherits a half-done round.
  std::mutex mutex;
  std::vector<KeptConnection*> connections;
  std::vector<pollfd> descriptors;  // One for each connection.
  bool is_running = false;
  bool is_exiting = false;
};

// The keeper is never destroyed, since its thread may outlive main().
Keeper& TheKeeper() {
  static auto* const keeper = new Keeper();
  return *keeper;
}

void* RunKeeper(void* /*argument*/) {
  Keeper& keeper = TheKeeper();
  while (true) {
    std::this_thread::sleep_for(kTimeBetweenRounds);
    const std::scoped_lock lock(keeper.mutex);
    keeper.is_running = !keeper.connections.empty() && !keeper.is_exiting;
    if (!keeper.is_running) return nullptr;
    poll(keeper.descriptors.data(), keeper.descriptors.size(), 0);
    for (size_t i = 0; i < keeper.connections.size(); ++i) {
      keeper.connections[i]->KeepAlive(keeper.descriptors[i].revents != 0);
    }
  }
}

bool StartKeeperThread() {
  const SignalsBlocked blocked;
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, RunKeeper, nullptr) == 0;
  if (started) pthread_detach(thread);
  return started;
}

void ForgetParentsConnections() {
  Keeper& keeper = TheKeeper();
  for (KeptConnection* connection : keeper.connections) connection->CloseInChild();
  keeper.connections.clear();
  keeper.descriptors.clear();
  keeper.is_running = false;
  keeper.mutex.unlock();
}

void WatchForksAndExit() {
  pthread_atfork([] { TheKeeper().mutex.lock(); }, [] { TheKeeper().mutex.unlock(); },
                 ForgetParentsConnections);
  // Exit handlers run in reverse order. OpenSSL registers its own first, so the keeper stops before
  // OpenSSL cleans up.
  const ForkGuard guard;
  OPENSSL_init_ssl(0, nullptr);
  std::atexit([] {
    const std::scoped_lock lock(TheKeeper().mutex);
    TheKeeper().is_exiting = true;
  });
}

}  // namespace

void StartKeeping(KeptConnection& connection) {
  Keeper& keeper = TheKeeper();
  static std::once_flag once;
  std::call_once(once, WatchForksAndExit);
  const std::scoped_lock lock(keeper.mutex);
  // Reserving first keeps the two lists in step if an allocation fails.
  keeper.descriptors.reserve(keeper.descriptors.size() + 1);
  keeper.connections.push_back(&connection);
  keeper.descriptors.push_back({connection.descriptor(), POLLIN});
  if (!keeper.is_running) keeper.is_running = StartKeeperThread();
}

void StopKeeping(KeptConnection& connection) {
  Keeper& keeper = TheKeeper();
  const std::scoped_lock lock(keeper.mutex);
  const auto found = std::ranges::find(keeper.connections, &connection);
  if (found == keeper.connections.end()) return;
  keeper.descriptors.erase(keeper.descriptors.begin() + (found - keeper.connections.begin()));
  keeper.connections.erase(found);
}

}  // namespace reticle::client
