#ifndef RETICLE_UTIL_FLOAT_ENVIRONMENT_H_
#define RETICLE_UTIL_FLOAT_ENVIRONMENT_H_

#include <cfenv>

namespace reticle {

// While it lives, this thread rounds to nearest, keeps denormals and traps nothing, whatever the
// host program has set. (One library built with -ffast-math is enough to flush denormals.)
class StandardFloatEnvironment {
 public:
  StandardFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatEnvironment() { std::fesetenv(&saved_); }
  StandardFloatEnvironment(const StandardFloatEnvironment&) = delete;
  StandardFloatEnvironment& operator=(const StandardFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace reticle

#endif  // RETICLE_UTIL_FLOAT_ENVIRONMENT_H_
