// The C functions on reticle_client and its options.

#include <chrono>
#include <string>

#include "client/c/handles.h"
#include "client/c/limit_names.h"
#include "reticle/embedded.h"
#include "util/float_environment.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_client_options {
  reticle::ClientOptions remote;
  reticle::EmbeddedOptions in_place;
};

namespace reticle::c {
namespace {

constexpr int32_t kMostThreads = 1024;
constexpr int kMostSeconds = 2'000'000;

int SetText(reticle_client_options* options, std::string ClientOptions::* member,
            const char* text) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_REQUIRE(text);
    all.remote.*member = text;
    return absl::OkStatus();
  });
}

int SetTime(reticle_client_options* options, std::chrono::milliseconds ClientOptions::* member,
            double seconds, double least) {
  const StandardFloatEnvironment environment;
  return Modify(options, [&](reticle_client_options& all) {
    if (!(seconds >= least && seconds <= kMostSeconds)) {
      return absl::InvalidArgumentError(
          absl::StrCat("seconds is ", seconds, ", but must be from ", least, " to ", kMostSeconds));
    }
    all.remote.*member =
        std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
    return absl::OkStatus();
  });
}

absl::Status CheckRange(absl::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is ", value, ", but must be from ", least, " to ", most));
}

// `remote` says whether to use a pool, given the target from the options or the environment.
int CreateClient(const reticle_client_options* options, reticle_client** client,
                 bool (*remote)(const std::string& target)) {
  return Create(client, [&]() -> absl::StatusOr<reticle_client> {
    const reticle_client_options all = options != nullptr ? *options : reticle_client_options();
    if (!remote(all.remote.WithEnvironment().target)) {
      RETICLE_ASSIGN_OR_RETURN(Client embedded, StartEmbedded(all.in_place));
      return reticle_client{std::move(embedded), true};
    }
    // With no target, such a client's calls say that there is none.
    if (all.remote.WithEnvironment().target.empty()) return reticle_client{Client(all.remote)};
    RETICLE_ASSIGN_OR_RETURN(Client pool, ConnectOrEmbed(all.remote, all.in_place));
    return reticle_client{std::move(pool)};
  });
}

}  // namespace

extern "C" {

int reticle_client_options_create(reticle_client_options** options) {
  return Create(options, [] { return reticle_client_options(); });
}

void reticle_client_options_destroy(reticle_client_options* options) { delete options; }

int reticle_client_options_set_target(reticle_client_options* options, const char* target) {
  return SetText(options, &ClientOptions::target, target);
}

int reticle_client_options_set_token(reticle_client_options* options, const char* token) {
  return SetText(options, &ClientOptions::token, token);
}

int reticle_client_options_set_token_file(reticle_client_options* options, const char* path) {
  return SetText(options, &ClientOptions::token_file, path);
}

int reticle_client_options_set_ca(reticle_client_options* options, const char* path) {
  return SetText(options, &ClientOptions::ca, path);
}

int reticle_client_options_set_certificate(reticle_client_options* options,
                                           const char* certificate_path, const char* key_path) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_REQUIRE(certificate_path);
    RETICLE_REQUIRE(key_path);
    all.remote.certificate = certificate_path;
    all.remote.key = key_path;
    return absl::OkStatus();
  });
}

int reticle_client_options_set_insecure(reticle_client_options* options, int32_t insecure) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_RETURN_IF_ERROR(CheckRange("insecure", insecure, 0, 1));
    all.remote.insecure = insecure == 1;
    return absl::OkStatus();
  });
}

int reticle_client_options_set_timeout(reticle_client_options* options, double seconds) {
  return SetTime(options, &ClientOptions::timeout, seconds, 0.001);
}

int reticle_client_options_set_retry_budget(reticle_client_options* options, double seconds) {
  return SetTime(options, &ClientOptions::retry_budget, seconds, 0);
}

int reticle_client_options_set_keepalive(reticle_client_options* options, double seconds) {
  return SetTime(options, &ClientOptions::keepalive, seconds, 0.001);
}

int reticle_client_options_set_on_retry(reticle_client_options* options, reticle_on_retry on_retry,
                                        void* state) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_REQUIRE(on_retry);
    all.remote.on_retry = [on_retry, state](const std::string& address, const absl::Status& cause) {
      const int result = on_retry(state, address.c_str(), static_cast<int>(cause.code()),
                                  std::string(cause.message()).c_str());
      if (result != 0) throw CallbackError{CheckCallback(result, "on_retry")};
    };
    return absl::OkStatus();
  });
}

int reticle_client_options_set_backend(reticle_client_options* options, const char* backend) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_REQUIRE(backend);
    all.in_place.backend = backend;
    return absl::OkStatus();
  });
}

int reticle_client_options_set_device(reticle_client_options* options, int32_t device) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_RETURN_IF_ERROR(CheckRange("device", device, 0, INT32_MAX));
    all.in_place.device = device;
    return absl::OkStatus();
  });
}

int reticle_client_options_set_threads(reticle_client_options* options, int32_t threads) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_RETURN_IF_ERROR(CheckRange("threads", threads, 0, kMostThreads));
    all.in_place.threads = threads;
    return absl::OkStatus();
  });
}

int reticle_client_options_set_limit(reticle_client_options* options, const char* name,
                                     int64_t value) {
  return Modify(options, [&](reticle_client_options& all) {
    RETICLE_REQUIRE(name);
    std::vector<std::string> names;
    std::optional<absl::Status> result;
    ForEachLimit([&]<typename T>(const char* limit, T Limits::* member) {
      if (names.emplace_back(limit) != name) return;
      result = CheckRange(name, value, 1, WidestLimits().*member);
      if (result->ok()) all.in_place.limits.*member = static_cast<T>(value);
    });
    return result.value_or(absl::InvalidArgumentError(
        absl::StrCat("there is no limit ", name, "; there are ", absl::StrJoin(names, ", "))));
  });
}

int reticle_client_create(const reticle_client_options* options, reticle_client** client) {
  return CreateClient(options, client, [](const std::string& target) { return !target.empty(); });
}

int reticle_client_create_in_place(const reticle_client_options* options, reticle_client** client) {
  return CreateClient(options, client, [](const std::string&) { return false; });
}

int reticle_client_create_remote(const reticle_client_options* options, reticle_client** client) {
  return CreateClient(options, client, [](const std::string&) { return true; });
}

void reticle_client_destroy(reticle_client* client) {
  const StandardFloatEnvironment environment;
  // A forked child leaks an inherited engine, which would wait for threads that are not there.
  if (client != nullptr && !(client->is_in_place && client->owner.forked())) delete client;
}

}  // extern "C"
}  // namespace reticle::c
