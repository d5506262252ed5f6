// Shows a command's progress on standard error, if that is a terminal.
#ifndef RETICLE_CLI_PROGRESS_BAR_H_
#define RETICLE_CLI_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <string>

namespace reticle::cli {

// The bar is erased when the object is destroyed.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title = "", std::string unit = "frames");
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Both are cheap enough to call for every frame. `done` runs from 0 to 1, and `count` is in
  // units.
  void ShowFraction(double done, int64_t count);
  void Show(int64_t count, int64_t total) {
    ShowFraction(static_cast<double>(count) / static_cast<double>(total), count);
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::string title_;
  const std::string unit_;
  const bool terminal_;
  bool drawn_ = false;
  Clock::time_point last_time_ = Clock::now();
  int64_t last_count_ = 0;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_PROGRESS_BAR_H_
