// The process's log. Lines wait in a queue for one thread that writes them to standard error, so a
// reader that stops holds up nothing else. Once the queue is full, new lines are dropped.
#ifndef RETICLE_SERVER_LOG_H_
#define RETICLE_SERVER_LOG_H_

#include <chrono>
#include <cstdint>
#include <string>

namespace reticle::server {

// Sends the lines of spdlog, gRPC, Abseil and Protocol Buffers to this log. Call it once, before
// the functions below. It starts a thread, which inherits the caller's signal mask.
void StartLog(const std::string& level);

// Waits for the queued lines to be written. Gives up after `limit`, or after a second in which no
// line was written. A signal handler may call this.
void FlushLog(std::chrono::milliseconds limit);

// Returns how many lines found the queue full, or were refused by standard error.
int64_t DroppedLogLines();

}  // namespace reticle::server

#endif  // RETICLE_SERVER_LOG_H_
