// What every function of the C library does on the way in and out.
#ifndef RETICLE_CLIENT_C_BOUNDARY_H_
#define RETICLE_CLIENT_C_BOUNDARY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "util/status_macros.h"

namespace reticle::c {

// Runs the body of a C function. Its error, or any exception, becomes the code that is returned and
// the thread's message.
int Call(absl::FunctionRef<absl::Status()> body);

// The same, but quicker, for a body that does no floating-point arithmetic, and so can run in the
// host's modes.
int CallWithoutArithmetic(absl::FunctionRef<absl::Status()> body);

// Thrown to end a call from a callback that cannot return an error.
struct Stop {
  absl::Status status;
};

// The error for a callback that returned `result`, unless that is 0.
absl::Status CheckCallback(int result, const char* callback,
                           absl::StatusCode code = absl::StatusCode::kCancelled);

absl::Status NullArgument(const char* name);

// Returns from the caller if the argument is null, and names it as the header does.
#define RETICLE_REQUIRE(argument) \
  if ((argument) == nullptr) return ::reticle::c::NullArgument(#argument)

// The body of a function that makes a handle.
template <typename Handle, typename Make>
int Create(Handle** out, const Make& make) {
  return Call([&] {
    if (out == nullptr) return NullArgument("the place for the new handle");
    *out = nullptr;
    RETICLE_ASSIGN_OR_RETURN(Handle made, absl::StatusOr<Handle>(make()));
    *out = new Handle(std::move(made));
    return absl::OkStatus();
  });
}

// The body of a function that changes one plain handle, such as options, with no arithmetic.
template <typename Handle, typename Change>
int Modify(Handle* handle, const Change& change) {
  return CallWithoutArithmetic(
      [&] { return handle != nullptr ? change(*handle) : NullArgument("the handle"); });
}

// Checks that an array has exactly the product of `factors`, which are not negative, as its size.
// `unit` is what the size counts, and `need` says in words what the array is for.
absl::Status CheckArray(const char* name, const void* array, size_t size, const char* unit,
                        std::initializer_list<int64_t> factors,
                        absl::FunctionRef<std::string()> need);

// A list of at most `most` elements. A longer one is refused before any of it is read.
absl::Status CheckList(const char* name, const void* list, size_t size, int64_t most);

// The process in which a handle was made. Its threads and connections are not in a child of that.
class Origin {
 public:
  Origin();

  bool forked() const;
  absl::Status Check(const char* handle) const;

 private:
  int forks_;
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_BOUNDARY_H_
