#include "client/c/boundary.h"

#include <cxxabi.h>
#include <pthread.h>

#include <array>
#include <new>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "reticle/c.h"
#include "util/float_environment.h"

namespace reticle::c {
namespace {

// The message has a fixed size, so that reporting an error never allocates.
thread_local std::array<char, 4096> error_message;

int Fail(absl::StatusCode code, absl::string_view message) {
  error_message[message.copy(error_message.data(), error_message.size() - 1)] = '\0';
  return static_cast<int>(code);
}

// Counts the forks between the process that loaded the library and this one. Asking for the
// process's id instead would be a system call in every frame.
int ForksSoFar() {
  static std::atomic<int> forks = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace

int Call(absl::FunctionRef<absl::Status()> body) {
  const StandardFloatEnvironment environment;
  return CallWithoutArithmetic(body);
}

int CallWithoutArithmetic(absl::FunctionRef<absl::Status()> body) {
  try {
    const absl::Status status = body();
    return status.ok() ? RETICLE_OK : Fail(status.code(), status.message());
  } catch (const CallbackError& error) {
    return Fail(error.status.code(), error.status.message());
  } catch (const std::bad_alloc&) {
    return Fail(absl::StatusCode::kResourceExhausted, "this process is out of memory");
  } catch (const std::system_error& error) {  // A thread could not be started.
    return Fail(absl::StatusCode::kResourceExhausted, error.what());
  } catch (const std::exception& error) {
    return Fail(absl::StatusCode::kInternal, error.what());
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being cancelled, and glibc aborts if that is stopped.
  } catch (...) {
    return Fail(absl::StatusCode::kInternal, "a callback threw an exception");
  }
}

absl::Status CheckCallback(int result, const char* callback, absl::StatusCode code) {
  if (result == 0) return absl::OkStatus();
  return {code, absl::StrCat("the callback `", callback, "` returned ", result)};
}

absl::Status NullArgument(const char* name) {
  return absl::InvalidArgumentError(absl::StrCat(name, " is NULL"));
}

absl::Status CheckArray(const char* name, const void* array, size_t size, const char* unit,
                        std::initializer_list<int64_t> factors,
                        absl::FunctionRef<std::string()> need) {
  int64_t expected = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(expected, factor, &expected)) {
      return absl::OutOfRangeError(absl::StrCat("no memory is large enough for ", need()));
    }
  }
  if (array == nullptr && expected > 0) return NullArgument(name);
  if (std::cmp_equal(size, expected)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " has ", size, " ", unit, ", but must have ", expected, " for ", need()));
}

absl::Status CheckList(const char* name, const void* list, size_t size, int64_t most) {
  if (list == nullptr && size > 0) return NullArgument(name);
  if (std::cmp_less_equal(size, most)) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat(name, " has ", size, " elements, which exceeds the limit of ", most));
}

OwningProcess::OwningProcess() : forks_(ForksSoFar()) {}

bool OwningProcess::forked() const { return forks_ != ForksSoFar(); }

absl::Status OwningProcess::Check(const char* handle) const {
  if (!forked()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("this process is a fork of the one that made the ", handle,
                   ", and has none of its threads or connections; make another in each child"));
}

}  // namespace reticle::c

const char* reticle_version() { return RETICLE_VERSION; }

const char* reticle_error_message() { return reticle::c::error_message.data(); }

const char* reticle_code_name(int code) {
  static constexpr const char* kNames[] = {"OK",
                                           "CANCELLED",
                                           "UNKNOWN",
                                           "INVALID_ARGUMENT",
                                           "DEADLINE_EXCEEDED",
                                           "NOT_FOUND",
                                           "ALREADY_EXISTS",
                                           "PERMISSION_DENIED",
                                           "RESOURCE_EXHAUSTED",
                                           "FAILED_PRECONDITION",
                                           "ABORTED",
                                           "OUT_OF_RANGE",
                                           "UNIMPLEMENTED",
                                           "INTERNAL",
                                           "UNAVAILABLE",
                                           "DATA_LOSS",
                                           "UNAUTHENTICATED"};
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : "UNKNOWN";
}
