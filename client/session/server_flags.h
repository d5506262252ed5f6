// Keeps advice about reticled's flags out of errors that no node is to blame for.
#ifndef RETICLE_CLIENT_SESSION_SERVER_FLAGS_H_
#define RETICLE_CLIENT_SESSION_SERVER_FLAGS_H_

#include <string>

#include "absl/status/status.h"

namespace reticle {

// Removes each " (reticled --flag)" from the message. It is for an error of an engine in this
// process, or for one past WidestLimits, which no flag can raise.
inline absl::Status WithoutServerFlags(const absl::Status& status) {
  if (status.ok()) return status;
  std::string message(status.message());
  for (size_t at = 0; (at = message.find(" (reticled --", at)) != std::string::npos;) {
    const size_t end = message.find(')', at);
    message.erase(at, end == std::string::npos ? end : end + 1 - at);
  }
  return message.size() == status.message().size() ? status : absl::Status(status.code(), message);
}

}  // namespace reticle

#endif  // RETICLE_CLIENT_SESSION_SERVER_FLAGS_H_
