// What the programs set for their whole process.

#include "util/process.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include <cstdlib>

namespace reticle::test {
namespace {

// Exits with 1 if OpenSSL cleans up on the way.
void UseTlsAndExit() {
  OPENSSL_init_ssl(0, nullptr);
  OPENSSL_atexit([] { std::_Exit(1); });
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

TEST(ProcessDeathTest, OpenSslOutlivesThreadsThatEndDuringExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not used OpenSSL.
  EXPECT_EXIT((PrepareProcess(), UseTlsAndExit()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace reticle::test
