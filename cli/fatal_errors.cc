#include "cli/fatal_errors.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <exception>
#include <new>
#include <system_error>

namespace reticle::cli {
namespace {

constexpr char kNoThread[] = "cannot start a thread: out of memory, or at the limit on processes";

std::terminate_handler usual_terminate = nullptr;

// This function allocates nothing, and is safe in a signal handler.
[[noreturn]] void ExitBecause(const char* cause) {
  static std::atomic_flag exiting;
  // Many threads may fail together, and one message is enough.
  while (exiting.test_and_set()) pause();
  for (const char* text : {"reticle: ", cause, "\n"}) {
    if (write(STDERR_FILENO, text, std::strlen(text)) < 0) break;
  }
  _exit(1);
}

void OnNoMemory() { ExitBecause("out of memory"); }

// std::thread throws if it cannot start.
void OnTerminate() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again) ExitBecause(kNoThread);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the usual handler describes it.
  }
  usual_terminate();
}

// Abseil calls abort() when malloc or mmap fails, on the thread where it failed.
void OnAbort(int signal) {
  if (errno == ENOMEM) OnNoMemory();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Only reading a mapped file raises SIGBUS.
void OnBusError(int /*signal*/) {
  ExitBecause("the file of scenes was cut short while it was being read, or its disk failed");
}

}  // namespace

void InstallFatalErrorHandlers() {
  std::set_new_handler(OnNoMemory);
  usual_terminate = std::set_terminate(OnTerminate);
  std::signal(SIGABRT, OnAbort);
  std::signal(SIGBUS, OnBusError);

  // malloc sets aside 64 MiB of addresses for each thread's arena, which would soon use up `ulimit
  // -v`. One arena for each GiB of the limit takes a sixteenth of it.
  rlimit addresses = {};
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
    mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<rlim_t>(addresses.rlim_cur >> 30, 1, 64)));
  }
}

}  // namespace reticle::cli
