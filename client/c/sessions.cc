#include <algorithm>

#include "client/c/handles.h"
#include "util/float_environment.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_session_options {
  reticle::SessionOptions options;
};

namespace reticle::c {
namespace {

int Attach(reticle_session* session, const reticle_set* set, uint32_t* set_id,
           absl::FunctionRef<absl::StatusOr<SetId>()> attach) {
  return CallSession(session, [&] {
    RETICLE_REQUIRE(set_id);
    *set_id = 0;  // No set has it.
    RETICLE_REQUIRE(set);
    RETICLE_ASSIGN_OR_RETURN(const SetId id, attach());
    *set_id = static_cast<uint32_t>(id);
    return absl::OkStatus();
  });
}

// The session has seen that the answer is of the size that was asked for.
absl::Status CopyOut(const absl::StatusOr<std::vector<double>>& answer, double* out) {
  RETICLE_RETURN_IF_ERROR(answer.status());
  std::ranges::copy(*answer, out);
  return absl::OkStatus();
}

}  // namespace
}  // namespace reticle::c

using reticle::c::CallSession;

int reticle_session_options_create(reticle_session_options** options) {
  return reticle::c::Create(options, [] { return reticle_session_options(); });
}

void reticle_session_options_destroy(reticle_session_options* options) { delete options; }

int reticle_session_options_set_edge(reticle_session_options* options, int edge) {
  return reticle::c::Modify(options, [&](reticle_session_options& all) {
    RETICLE_ASSIGN_OR_RETURN(all.options.edge, reticle::c::ToEdge(edge));
    return absl::OkStatus();
  });
}

int reticle_session_options_set_missing(reticle_session_options* options, int missing) {
  return reticle::c::Modify(options, [&](reticle_session_options& all) {
    RETICLE_ASSIGN_OR_RETURN(all.options.missing, reticle::c::ToMissing(missing));
    return absl::OkStatus();
  });
}

int reticle_session_options_set_label(reticle_session_options* options, const char* label) {
  return reticle::c::Modify(options, [&](reticle_session_options& all) {
    RETICLE_REQUIRE(label);
    all.options.label = label;
    return absl::OkStatus();
  });
}

int reticle_session_options_set_numerics_version(reticle_session_options* options,
                                                 uint32_t version) {
  return reticle::c::Modify(options, [&](reticle_session_options& all) {
    all.options.numerics_version = version;
    return absl::OkStatus();
  });
}

int reticle_session_options_require_feature(reticle_session_options* options, const char* feature) {
  return reticle::c::Modify(options, [&](reticle_session_options& all) {
    RETICLE_REQUIRE(feature);
    all.options.required_features.emplace_back(feature);
    return absl::OkStatus();
  });
}

int reticle_session_create(const reticle_client* client, int32_t height, int32_t width, int type,
                           int order, const reticle_session_options* options,
                           reticle_session** session) {
  return reticle::c::Create(session, [&]() -> absl::StatusOr<reticle_session> {
    RETICLE_REQUIRE(client);
    RETICLE_RETURN_IF_ERROR(client->CheckUsable());
    RETICLE_ASSIGN_OR_RETURN(const auto format,
                             reticle::c::ImageFormat::Of({height, width}, type, order));
    reticle::SessionOptions all = options != nullptr ? options->options : reticle::SessionOptions();
    all.scene = format.shape;
    all.type = format.type;
    RETICLE_ASSIGN_OR_RETURN(reticle::Session opened, client->client.Open(all));
    return reticle_session{*client, std::move(opened), reticle::c::SceneSource(format)};
  });
}

void reticle_session_destroy(reticle_session* session) {
  const reticle::StandardFloatEnvironment environment;
  // In a fork it may be half way through a call, or wait for threads that are not there.
  if (session != nullptr && !session->origin.forked()) delete session;
}

int reticle_session_attach(reticle_session* session, const reticle_set* set, uint32_t* set_id) {
  return reticle::c::Attach(session, set, set_id,
                            [&] { return session->session.Attach(set->set); });
}

int reticle_session_attach_template(reticle_session* session, const reticle_set* pattern,
                                    int32_t count, int32_t height, int32_t width, int interpolation,
                                    uint32_t* set_id) {
  return reticle::c::Attach(session, pattern, set_id, [&]() -> absl::StatusOr<reticle::SetId> {
    reticle::Recipe recipe{{height, width}, count};
    RETICLE_ASSIGN_OR_RETURN(recipe.interpolation, reticle::c::ToInterpolation(interpolation));
    return session->session.Attach(pattern->set, recipe);
  });
}

int reticle_session_release(reticle_session* session, uint32_t set_id) {
  return CallSession(session, [&] { return session->session.Release(reticle::SetId{set_id}); });
}

int reticle_session_process(reticle_session* session, const void* pixels, size_t bytes,
                            const reticle_scene_options* options, const reticle_samples* samples,
                            double* radiances, size_t count) {
  return CallSession(session, [&] {
    const absl::Status others =
        samples == nullptr
            ? reticle::c::NullArgument("samples")
            : reticle::c::CheckRadiances(radiances, count, 1, samples->samples.count);
    RETICLE_ASSIGN_OR_RETURN(const reticle::Scene scene,
                             session->scenes.Next(others, pixels, bytes, options));
    return reticle::c::CopyOut(session->session.Process(scene, samples->samples), radiances);
  });
}

int reticle_session_submit(reticle_session* session, const void* pixels, size_t bytes,
                           const reticle_scene_options* options, const reticle_samples* samples) {
  return CallSession(session, [&] {
    // The place is made first, so that no frame is sent and then lost for want of memory.
    session->due.push_back(samples != nullptr ? samples->samples.count : 0);
    absl::Cleanup unless_sent = [&] { session->due.pop_back(); };
    const absl::Status others =
        samples == nullptr ? reticle::c::NullArgument("samples") : absl::OkStatus();
    RETICLE_ASSIGN_OR_RETURN(const reticle::Scene scene,
                             session->scenes.Next(others, pixels, bytes, options));
    RETICLE_RETURN_IF_ERROR(session->session.Submit(scene, samples->samples));
    std::move(unless_sent).Cancel();
    return absl::OkStatus();
  });
}

int reticle_session_collect(reticle_session* session, double* radiances, size_t count) {
  return CallSession(session, [&] {
    if (session->due.empty()) return session->session.Collect().status();
    RETICLE_RETURN_IF_ERROR(reticle::c::CheckRadiances(radiances, count, 1, session->due.front()));
    const absl::StatusOr<std::vector<double>> answer = session->session.Collect();
    session->due.pop_front();
    return reticle::c::CopyOut(answer, radiances);
  });
}

int reticle_session_uncollected(reticle_session* session, size_t* frames, size_t* radiances) {
  return CallSession(session, [&] {
    RETICLE_REQUIRE(frames);
    RETICLE_REQUIRE(radiances);
    *frames = session->due.size();
    *radiances = session->due.empty() ? 0 : session->due.front();
    return absl::OkStatus();
  });
}

int reticle_session_compose(reticle_session* session, const void* pixels, size_t bytes,
                            const reticle_scene_options* options, double* composed, size_t size) {
  return CallSession(session, [&] {
    reticle::c::ImageFormat format = session->scenes.format();
    format.type = reticle::PixelType::kFloat64;
    const absl::Status others =
        reticle::c::CheckArray("composed", composed, size, "elements", {format.shape.pixels()},
                               [&] { return "a scene of " + ToString(format.shape); });
    RETICLE_ASSIGN_OR_RETURN(const reticle::Scene scene,
                             session->scenes.Next(others, pixels, bytes, options));
    RETICLE_ASSIGN_OR_RETURN(const std::vector<double> rows, session->session.Compose(scene));
    format.FromRows(rows.data(), composed);
    return absl::OkStatus();
  });
}
