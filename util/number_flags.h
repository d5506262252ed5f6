// Adds flags that take a number to either program. CLI11 by itself reads 010 as eight, and finds
// nan within every range. Only a program's own sources include this: the libraries need no CLI11.
#ifndef RETICLE_UTIL_NUMBER_FLAGS_H_
#define RETICLE_UTIL_NUMBER_FLAGS_H_

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace reticle {

template <typename T>
T ParseCount(const char* flag, const std::string& text, int64_t least, int64_t most) {
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= least && count <= most)
    return static_cast<T>(count);
  throw CLI::ValidationError(
      flag, absl::StrCat(text, " is not a whole number from ", least, " to ", most));
}

inline double ParseReal(const char* flag, const std::string& text, double least, double most) {
  double real = 0;
  if (absl::SimpleAtod(text, &real) && real >= least && real <= most) return real;
  throw CLI::ValidationError(
      flag, absl::StrFormat("%s is not a number from %.9g to %.9g", text, least, most));
}

template <typename T>
CLI::Option* AddCount(CLI::App& app, const char* flag, T& value, int64_t least, int64_t most,
                      const char* help) {
  const auto set = [&value, flag, least, most](const std::string& text) {
    value = ParseCount<T>(flag, text, least, most);
  };
  return app.add_option_function<std::string>(flag, set, help)
      ->type_name("N")
      ->default_str(value < least ? "" : absl::StrCat(value));
}

inline CLI::Option* AddReal(CLI::App& app, const char* flag, double& value, double least,
                            double most, const char* help) {
  const auto set = [&value, flag, least, most](const std::string& text) {
    value = ParseReal(flag, text, least, most);
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name("NUMBER");
}

template <typename Duration>
CLI::Option* AddSeconds(CLI::App& app, const char* flag, Duration& value, double least,
                        const char* help) {
  using Seconds = std::chrono::duration<double>;
  const auto set = [&value, flag, least](const std::string& text) {
    value = std::chrono::round<Duration>(Seconds(ParseReal(flag, text, least, 1e7)));
  };
  return app.add_option_function<std::string>(flag, set, help)
      ->type_name("SECONDS")
      ->default_str(absl::StrCat(Seconds(value).count()));
}

}  // namespace reticle

#endif  // RETICLE_UTIL_NUMBER_FLAGS_H_
