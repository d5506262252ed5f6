// The fixture of the session suite, which runs on each back end and over each transport.
#ifndef RETICLE_TESTS_CLIENT_SESSION_SESSION_TEST_H_
#define RETICLE_TESTS_CLIENT_SESSION_SESSION_TEST_H_

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "reticle/embedded.h"
#include "tests/support/every_backend.h"
#include "tests/support/reference.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {

// A client, and the server that it needs, if any.
struct Service {
  std::shared_ptr<void> server;
  Client client;
};

struct SessionCase {
  std::string backend;
  // An error means that the back end is not to be had.
  std::function<absl::StatusOr<Service>(const EmbeddedOptions&)> start;

  friend std::ostream& operator<<(std::ostream& out, const SessionCase& c) {
    return out << c.backend;
  }
};

class Sessions : public testing::TestWithParam<SessionCase> {
 protected:
  void SetUp() override {
    const auto service = GetParam().start({.backend = GetParam().backend});
    if (GetParam().backend == "cuda" && !service.ok())
      return ReportNoGpu(service.status().ToString());
    Must(service.status());
  }

  Client Start(const Limits& limits = {}) {
    services_.push_back(Must(GetParam().start({GetParam().backend, 0, 3, limits})));
    return services_.back().client;
  }

  // Such a pool has two members, and loads a set only when a frame needs it.
  static bool HasLocalMember() {
    return absl::StartsWith(testing::UnitTest::GetInstance()->current_test_suite()->name(),
                            "GrpcAndLocal");
  }

  Session Open(const SessionOptions& options, const Limits& limits = {}) {
    return Must(Start(limits).Open(options));
  }

 private:
  std::vector<Service> services_;
};

inline SetId Attach(Session& session, const HostSet& set) {
  return Must(session.Attach(Must(ReticleSet::FromPixels(set.shape.reticle, set.pixels))));
}

#define RETICLE_INSTANTIATE_SESSIONS(transport, start)                                             \
  INSTANTIATE_TEST_SUITE_P(transport, Sessions,                                                    \
                           testing::Values(SessionCase{"cuda", start}, SessionCase{"cpu", start}), \
                           testing::PrintToStringParamName())

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CLIENT_SESSION_SESSION_TEST_H_
