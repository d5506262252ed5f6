// Collects warnings about files that are read, but perhaps not as their owner meant.
#ifndef RETICLE_FORMATS_WARNINGS_H_
#define RETICLE_FORMATS_WARNINGS_H_

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "util/mutex.h"

namespace reticle::formats {

enum class WarningKind { kLossyMask, kTextLeftOut };

// Passes on the first warning of each kind, so that a folder of similar files gets one. Any thread
// may call Add.
class Warnings {
 public:
  explicit Warnings(std::function<void(const std::string&)> show) : show_(std::move(show)) {}

  // `text` gives the cause and the remedy.
  void Add(WarningKind kind, absl::string_view file, absl::string_view text) {
    const MutexLock lock(mutex_);
    if (shown_.insert(kind).second) show_(absl::StrCat(file, ": ", text));
  }

 private:
  const std::function<void(const std::string&)> show_;
  Mutex mutex_;
  std::set<WarningKind> shown_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_WARNINGS_H_
