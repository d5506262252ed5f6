// What operators write: addresses, token files, control groups.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "proto/address.h"
#include "server/rpc/authenticator.h"
#include "tests/support/status_matchers.h"
#include "util/host.h"
#include "util/text.h"

namespace reticle::test {
namespace {

namespace fs = std::filesystem;

constexpr absl::StatusCode kUnknownCaller = absl::StatusCode::kUnauthenticated;

class Settings : public testing::Test {
 protected:
  ~Settings() override { fs::remove_all(root_); }

  fs::path Write(const fs::path& name, const std::string& text) {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
    return root_ / name;
  }

  const fs::path root_ =
      fs::temp_directory_path() / ("reticle-settings-" + std::to_string(getpid()));
};

TEST(Address, IsReadAsPeopleWriteIt) {
  const std::pair<const char*, const char*> cases[] = {{"gpu-3.farm:80", "gpu-3.farm:80"},
                                                       {" gpu ", "gpu:7420"},
                                                       {"[::1]:9", "[::1]:9"},
                                                       {"[::1]", "[::1]:7420"},
                                                       {"unix:/run/r", "unix:/run/r"},
                                                       {"unix:///run/r", "unix:/run/r"}};
  for (const auto& [text, canonical] : cases)
    EXPECT_EQ(ToString(Must(ParseAddress(text))), canonical);
  for (const char* text :
       {"", ":80", "a:", "a:65536", "a:b", "::1", "[::1", "http://a:1", "unix:"}) {
    EXPECT_TRUE(Fails(ParseAddress(text), kInvalid, "is not an address")) << text;
  }
}

absl::StatusOr<std::string> RealPath(const std::string& path) {
  const absl::StatusOr<std::vector<Address>> found = Resolve(Must(ParseAddress("unix:" + path)));
  if (!found.ok()) return found.status();
  return found->front().host;
}

TEST(Address, IsEscapedForGrpc) {
  EXPECT_EQ(EscapeForGrpc("unix:/a b/c#d?e%20[é"), "unix:/a%20b/c%23d%3Fe%2520%5B%C3%A9");
  EXPECT_EQ(EscapeForGrpc("[fe80::1%12]:9"), "[fe80::1%2512]:9");
  EXPECT_EQ(EscapeForGrpc("gpu-3.farm:80"), "gpu-3.farm:80");
}

TEST_F(Settings, EscapesInAPathCountUnlessItsFolderExistsAsWritten) {
  const std::string root = root_.string();
  Write("a%20b/file", "");
  EXPECT_EQ(Must(RealPath(root + "/a%20b/s")), root + "/a%20b/s");
  Write("a b/file", "");
  EXPECT_EQ(Must(RealPath(root + "/a%20b/s")), root + "/a b/s");
  EXPECT_EQ(Must(RealPath("%23%c3%A9#?%zz%-1%2")), "#é#?%zz%-1%2");
  EXPECT_EQ(Must(RealPath("////run/r")), "/run/r");
}

TEST(Address, RefusesPathsThatNoSocketCanHave) {
  EXPECT_TRUE(Fails(RealPath("//"), kInvalid, "not the path of a socket"));
  EXPECT_TRUE(Fails(RealPath("a%00b"), kInvalid, "not the path of a socket"));
}

TEST(Address, KnowsLoopback) {
  for (const char* text : {"127.0.0.1", "127.9.9.9", "[::1]", "localhost", "unix:x"}) {
    EXPECT_TRUE(Must(IsLocal(Must(ParseAddress(text))))) << text;
  }
  for (const char* text : {"0.0.0.0", "[::]", "0"}) {
    EXPECT_FALSE(Must(IsLocal(Must(ParseAddress(text))))) << text;
  }
}

TEST(Text, StaysOnItsLine) { EXPECT_EQ(Quoted("a\"\n\x1b[2Jé"), "\"a\\\"\\n\\x1b[2Jé\""); }

TEST_F(Settings, TokensNameTenantsHoweverTheFileWasSaved) {
  rpc::Authenticator tokens(
      Write("tokens",
            "\xEF\xBB\xBF"
            "ada\t0123456789abcdef \r\n\r\n# a note\r\n  bo   fedcba9876543210"),
      false);
  EXPECT_TRUE(Must(tokens.Reload()));
  EXPECT_FALSE(Must(tokens.Reload()));
  EXPECT_EQ(Must(tokens.Admit({"Bearer 0123456789abcdef"})).tenant, "ada");
  EXPECT_EQ(Must(tokens.Admit({"bearer fedcba9876543210"})).tenant, "bo");
  EXPECT_TRUE(Fails(tokens.Admit({"Bearer 0123456789abcde"}), kUnknownCaller, "does not know"));
  EXPECT_TRUE(Fails(tokens.Admit({"0123456789abcdef"}), kUnknownCaller, "Bearer TOKEN"));
  EXPECT_TRUE(Fails(tokens.Admit({std::nullopt, "ada"}), kUnknownCaller, "wants a token"));
}

TEST_F(Settings, BadTokenFileAddsNoTokenAndShowsNone) {
  rpc::Authenticator tokens(Write("tokens", "ada 0123456789abcdef"), false);
  Must(tokens.Reload());
  const std::pair<const char*, const char*> cases[] = {
      {"", "no tokens"},
      {"secret-secret-secret", "line 1: expected a tenant"},
      {"\nada secret", "line 2: a token has at least 16"},
      {"ada secret-secret-secret\nbo secret-secret-secret", "line 2: an earlier line"}};
  for (const auto& [text, cause] : cases) {
    Write("tokens", *text == '\0' ? "" : std::string(text) + "\nada 0123456789abcdef");
    const absl::Status status = tokens.Reload().status();
    EXPECT_TRUE(Fails(status, kInvalid, cause));
    EXPECT_THAT(status.ToString(), testing::Not(testing::HasSubstr("secret")));
    EXPECT_EQ(Must(tokens.Admit({"Bearer 0123456789abcdef"})).tenant, "ada");
    EXPECT_FALSE(tokens.Admit({"Bearer secret-secret-secret"}).ok());
  }
  Write("tokens", "# ada 0123456789abcdef");
  EXPECT_TRUE(Fails(tokens.Reload(), kInvalid, "are revoked"));
  EXPECT_FALSE(tokens.Admit({"Bearer 0123456789abcdef"}).ok());
}

TEST_F(Settings, ControlGroupsOfVersion2Count) {
  Write("proc/self/cgroup", "0::/pod/box\n");
  Write("sys/fs/cgroup/pod/memory.max", "1048576\n");
  Write("sys/fs/cgroup/pod/box/memory.max", "max\n");
  Write("sys/fs/cgroup/pod/cpu.max", "max 100000\n");
  Write("sys/fs/cgroup/pod/box/cpu.max", "50000 100000\n");
  EXPECT_EQ(HostMemoryBytes(root_), 1048576);
  EXPECT_EQ(HostCores(root_), 1);
}

TEST_F(Settings, ControlGroupsOfVersion1Count) {
  Write("proc/self/cgroup", "4:cpu,cpuacct:/docker/x\n3:memory:/docker/x\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(HostMemoryBytes(root_), 4096);
  EXPECT_EQ(HostCores(root_), 1);
}

}  // namespace
}  // namespace reticle::test
