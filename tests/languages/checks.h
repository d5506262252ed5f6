// Assertions for the C programs in this folder.
#ifndef RETICLE_TESTS_LANGUAGES_CHECKS_H_
#define RETICLE_TESTS_LANGUAGES_CHECKS_H_

#include <reticle/c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void require(int condition, const char* text, const char* file, int line) {
  if (condition) return;
  fprintf(stderr, "%s:%d: %s\nThe latest error: %s\n", file, line, text, reticle_error_message());
  exit(1);
}

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define OK(call) REQUIRE((call) == RETICLE_OK)
#define FAILS(call, code, words) \
  REQUIRE((call) == (code) && strstr(reticle_error_message(), words) != NULL)

#endif  // RETICLE_TESTS_LANGUAGES_CHECKS_H_
