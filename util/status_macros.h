// Macros that return from a function as soon as a Status or a StatusOr is an error.
#ifndef RETICLE_UTIL_STATUS_MACROS_H_
#define RETICLE_UTIL_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETICLE_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                     \
    if (absl::Status macro_status = (expression); !macro_status.ok()) return macro_status; \
  } while (false)

// RETICLE_ASSIGN_OR_RETURN(auto value, FunctionThatReturnsStatusOr());
#define RETICLE_ASSIGN_OR_RETURN(target, ...) \
  RETICLE_ASSIGN_OR_RETURN_NAMED(RETICLE_JOIN(macro_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define RETICLE_ASSIGN_OR_RETURN_NAMED(name, target, ...) \
  auto name = (__VA_ARGS__);                              \
  if (!name.ok()) return std::move(name).status();        \
  target = *std::move(name)
// NOLINTEND(bugprone-macro-parentheses)

#define RETICLE_JOIN(a, b) RETICLE_JOIN_EXPANDED(a, b)
#define RETICLE_JOIN_EXPANDED(a, b) a##b

#endif  // RETICLE_UTIL_STATUS_MACROS_H_
