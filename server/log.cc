#include "server/log.h"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/details/os.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/library_logs.h"
#include "util/mutex.h"

namespace reticle::server {
namespace {

constexpr size_t kMostQueuedBytes = 1 << 20;
constexpr std::chrono::seconds kReaderTimeout{1};

// spdlog's asynchronous logger cannot take this one's place. Its queue is bounded in lines, not
// bytes, so it would either drop an ordinary burst or hold any amount of memory. Debian's release
// drops the oldest lines and not the newest, and asking whether the queue is empty takes a lock,
// which the handler of SIGABRT must not.
class QueuedSink final : public spdlog::sinks::sink {
 public:
  void log(const spdlog::details::log_msg& message) override {
    const MutexLock lock(mutex_);
    std::string text = Format(message);
    if (!queue_.empty() && queued_bytes_ + text.size() > kMostQueuedBytes) {
      ++queue_.back().dropped_after;
      ++dropped_;
      return;
    }
    queued_bytes_ += text.size();
    queue_.push_back({std::move(text)});
    ++lines_queued_;
    has_lines_.notify_one();
  }

  void flush() override {}
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

  [[noreturn]] void WriteForEver() {
    int64_t unreported = 0;
    const auto report = [&] {
      if (unreported > 0 && Write(Notice(unreported))) unreported = 0;
    };
    while (true) {
      const Line line = Take();
      report();  // Standard error may have refused the last report.
      if (!Write(line.text)) {
        ++unreported;
        ++dropped_;
      }
      unreported += line.dropped_after;
      report();
      ++lines_done_;
    }
  }

  // This takes no lock, so that a signal handler may call it.
  void AwaitWritten(std::chrono::milliseconds limit) const {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    Clock::time_point last_progress = start;
    for (int64_t done = lines_done_; done < lines_queued_;) {
      poll(nullptr, 0, 1);
      const Clock::time_point now = Clock::now();
      if (const int64_t latest = lines_done_; std::exchange(done, latest) != latest) {
        last_progress = now;
      }
      if (now - start > limit || now - last_progress > kReaderTimeout) return;
    }
  }

  int64_t dropped() const { return dropped_; }

 private:
  struct Line {
    std::string text;
    int64_t dropped_after = 0;  // The lines dropped between this one and the next.
  };

  std::string Format(const spdlog::details::log_msg& message)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    spdlog::memory_buf_t buffer;
    formatter_.format(message, buffer);
    std::string text(buffer.data(), buffer.size());
    if (colored_) {
      text.insert(message.color_range_end, "\033[m");
      text.insert(message.color_range_start, message.level > spdlog::level::warn    ? "\033[1;31m"
                                             : message.level == spdlog::level::warn ? "\033[1;33m"
                                                                                    : "\033[32m");
    }
    return text;
  }

  std::string Notice(int64_t lines) {
    const std::string text =
        absl::StrCat(lines, " lines of the log were dropped, as standard error did not take them");
    const MutexLock lock(mutex_);
    return Format({"", spdlog::level::warn, text});
  }

  Line Take() {
    MutexLock lock(mutex_);
    while (queue_.empty()) lock.Wait(has_lines_);
    Line line = std::move(queue_.front());
    queue_.pop_front();
    queued_bytes_ -= line.text.size();
    return line;
  }

  // Each line is one write, so that the lines of processes which share a pipe are not mixed.
  bool Write(absl::string_view text) const {
    while (!text.empty()) {
      const ssize_t written = write(output_, text.data(), text.size());
      if (written >= 0) {
        text.remove_prefix(written);
      } else if (errno == EAGAIN) {  // Another process has made the descriptor non-blocking.
        pollfd output{.fd = output_, .events = POLLOUT};
        poll(&output, 1, -1);
      } else if (errno != EINTR) {
        return false;
      }
    }
    return true;
  }

  // The descriptor is a copy, so that if standard error is closed, no line goes to whatever file
  // later gets its number.
  const int output_ = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const bool colored_ = isatty(output_) == 1 && spdlog::details::os::is_color_terminal();

  std::atomic<int64_t> lines_queued_ = 0;
  std::atomic<int64_t> lines_done_ = 0;
  std::atomic<int64_t> dropped_ = 0;

  Mutex mutex_;
  std::condition_variable has_lines_;
  spdlog::pattern_formatter formatter_ ABSL_GUARDED_BY(mutex_){"%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v",
                                                               spdlog::pattern_time_type::utc};
  std::deque<Line> queue_ ABSL_GUARDED_BY(mutex_);
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The sink is never destroyed, since its thread may be stuck in a write when the process ends.
QueuedSink* log_sink = nullptr;

// A library that aborts has usually just logged why.
void FlushAndAbort(int signal) {
  FlushLog(kReaderTimeout);
  std::raise(signal);
}

}  // namespace

void StartLog(const std::string& level) {
  const auto sink = std::make_shared<QueuedSink>();
  log_sink = sink.get();
  const auto logger = std::make_shared<spdlog::logger>("reticled", sink);
  logger->set_level(spdlog::level::from_str(level));
  spdlog::set_default_logger(logger);
  CaptureLibraryLogs(*logger);
  std::thread([sink, logger] { sink->WriteForEver(); }).detach();

  struct sigaction on_abort{};
  on_abort.sa_handler = FlushAndAbort;
  on_abort.sa_flags = SA_RESETHAND;
  sigaction(SIGABRT, &on_abort, nullptr);
}

void FlushLog(std::chrono::milliseconds limit) { log_sink->AwaitWritten(limit); }

int64_t DroppedLogLines() { return log_sink->dropped(); }

}  // namespace reticle::server
