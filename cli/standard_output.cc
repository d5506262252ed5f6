#include "cli/standard_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "formats/output_file.h"

namespace reticle::cli {
namespace {

// Any thread may set this errno, since writing to std::cerr flushes std::cout.
std::atomic<int> first_output_error = 0;

// Writes to C's stdout, as std::cout's own buffer does, but keeps errno.
class CheckedStdout final : public std::streambuf {
 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    const auto written = static_cast<std::streamsize>(std::fwrite(text, 1, size, stdout));
    return Check(written == size) ? size : 0;
  }
  int overflow(int byte) override {
    return Check(byte == EOF || std::fputc(byte, stdout) != EOF) ? 0 : EOF;
  }
  int sync() override { return Check(std::fflush(stdout) == 0) ? 0 : -1; }

  static bool Check(bool succeeded) {
    int none = 0;
    if (!succeeded) first_output_error.compare_exchange_strong(none, errno);
    return succeeded;
  }
};

}  // namespace

void PrepareOutputs() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If a standard stream is closed, the next file or socket would get its number, and so its
  // messages. /dev/null takes the number instead, and is read-only so that writes still fail.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // The buffer is never destroyed, since std::cout is flushed after all static objects are.
  static auto* const buffer = new CheckedStdout;
  std::cout.rdbuf(buffer);
}

absl::Status FlushStandardOutput() {
  if (std::cout.flush()) return absl::OkStatus();
  return formats::WriteError("standard output", first_output_error);
}

}  // namespace reticle::cli
