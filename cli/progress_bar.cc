#include "cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"

namespace reticle::cli {
namespace {

constexpr int kBarWidth = 20;
constexpr std::chrono::milliseconds kInterval{200};
constexpr char kWipeLine[] = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(std::string title, std::string unit)
    : title_(std::move(title)), unit_(std::move(unit)), terminal_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::cerr << kWipeLine;
}

void ProgressBar::ShowFraction(double done, int64_t count) {
  if (!terminal_) return;
  const std::chrono::duration<double> elapsed = Clock::now() - last_time_;
  if (elapsed < kInterval) return;
  const auto filled = static_cast<size_t>(std::clamp(done, 0.0, 1.0) * kBarWidth);
  std::cerr << absl::StrFormat("%s%s[%-*s] %d %s, %.0f/s", kWipeLine, title_, kBarWidth,
                               std::string(filled, '#'), count, unit_,
                               static_cast<double>(count - last_count_) / elapsed.count());
  drawn_ = true;
  last_time_ = Clock::now();
  last_count_ = count;
}

}  // namespace reticle::cli
