// The boundary that every C function passes through: it checks pointers and sizes, turns errors
// into codes, and notices forks.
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

// Call also sets the host's floating-point modes aside. This quicker form does not, and so is only
// for a body with no floating-point arithmetic.
int CallWithoutArithmetic(absl::FunctionRef<absl::Status()> body);

// Thrown to end a call from a callback that cannot return an error.
struct CallbackError {
  absl::Status status;
};

// Returns OK if a callback's `result` is 0, and otherwise an error that names the callback.
absl::Status CheckCallback(int result, const char* callback,
                           absl::StatusCode code = absl::StatusCode::kCancelled);

absl::Status NullArgument(const char* name);

// Returns from the caller if the argument is null, and names it as the header does.
#define RETICLE_REQUIRE(argument) \
  if ((argument) == nullptr) return ::reticle::c::NullArgument(#argument)

// Runs a C function that makes a handle. `*out` gets what `make` returns, or null on an error.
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

// Runs a C function that changes one plain handle, such as options, and does no arithmetic.
template <typename Handle, typename Change>
int Modify(Handle* handle, const Change& change) {
  return CallWithoutArithmetic(
      [&] { return handle != nullptr ? change(*handle) : NullArgument("the handle"); });
}

// Checks that an array's size is the product of `factors`, none of which may be negative.
// `unit` is what the size counts, and `need` says in words what the array is for.
absl::Status CheckArray(const char* name, const void* array, size_t size, const char* unit,
                        std::initializer_list<int64_t> factors,
                        absl::FunctionRef<std::string()> need);

// The bound for a list that only memory limits. No count of its bytes overflows.
inline constexpr int64_t kLongestList = int64_t{1} << 40;

// Checks that a list has at most `most` elements, and reads none of them.
absl::Status CheckList(const char* name, const void* list, size_t size, int64_t most);

// Remembers the process that made a handle. A forked child lacks its threads and connections.
class OwningProcess {
 public:
  OwningProcess();

  bool forked() const;
  absl::Status Check(const char* handle) const;

 private:
  int forks_;
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_BOUNDARY_H_
