// The C functions on reticle_session and its options, except those for stacks.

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
    *set_id = 0;  // No set has this id.
    RETICLE_REQUIRE(set);
    RETICLE_ASSIGN_OR_RETURN(const SetId id, attach());
    *set_id = static_cast<uint32_t>(id);
    return absl::OkStatus();
  });
}

// `out` is large enough, since the session checks that an answer has the size that was asked for.
absl::Status CopyOut(const absl::StatusOr<std::vector<double>>& answer, double* out) {
  RETICLE_RETURN_IF_ERROR(answer.status());
  std::ranges::copy(*answer, out);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

int reticle_session_options_create(reticle_session_options** options) {
  return Create(options, [] { return reticle_session_options(); });
}

void reticle_session_options_destroy(reticle_session_options* options) { delete options; }

int reticle_session_options_set_edge(reticle_session_options* options, int edge) {
  return Modify(options, [&](reticle_session_options& all) {
    RETICLE_ASSIGN_OR_RETURN(all.options.edge, ToEdge(edge));
    return absl::OkStatus();
  });
}

int reticle_session_options_set_missing(reticle_session_options* options, int missing) {
  return Modify(options, [&](reticle_session_options& all) {
    RETICLE_ASSIGN_OR_RETURN(all.options.missing, ToMissing(missing));
    return absl::OkStatus();
  });
}

int reticle_session_options_set_label(reticle_session_options* options, const char* label) {
  return Modify(options, [&](reticle_session_options& all) {
    RETICLE_REQUIRE(label);
    all.options.label = label;
    return absl::OkStatus();
  });
}

int reticle_session_options_set_numerics_version(reticle_session_options* options,
                                                 uint32_t version) {
  return Modify(options, [&](reticle_session_options& all) {
    all.options.numerics_version = version;
    return absl::OkStatus();
  });
}

int reticle_session_options_require_feature(reticle_session_options* options, const char* feature) {
  return Modify(options, [&](reticle_session_options& all) {
    RETICLE_REQUIRE(feature);
    all.options.required_features.emplace_back(feature);
    return absl::OkStatus();
  });
}

int reticle_session_create(const reticle_client* client, int32_t height, int32_t width, int type,
                           int order, const reticle_session_options* options,
                           reticle_session** session) {
  return Create(session, [&]() -> absl::StatusOr<reticle_session> {
    RETICLE_REQUIRE(client);
    RETICLE_RETURN_IF_ERROR(client->CheckUsable());
    RETICLE_ASSIGN_OR_RETURN(const auto format, ImageFormat::Of({height, width}, type, order));
    SessionOptions all = options != nullptr ? options->options : SessionOptions();
    all.scene = format.shape;
    all.type = format.type;
    RETICLE_ASSIGN_OR_RETURN(Session opened, client->client.Open(all));
    return reticle_session{*client, std::move(opened), SceneSource(format)};
  });
}

void reticle_session_destroy(reticle_session* session) {
  const StandardFloatEnvironment environment;
  // A forked child leaks the session, which may be in mid-call or wait for the parent's threads.
  if (session != nullptr && !session->owner.forked()) delete session;
}

int reticle_session_attach(reticle_session* session, const reticle_set* set, uint32_t* set_id) {
  return Attach(session, set, set_id, [&] { return session->session.Attach(set->set); });
}

int reticle_session_attach_template(reticle_session* session, const reticle_set* pattern,
                                    int32_t count, int32_t height, int32_t width, int interpolation,
                                    uint32_t* set_id) {
  return Attach(session, pattern, set_id, [&]() -> absl::StatusOr<SetId> {
    Recipe recipe{{height, width}, count};
    RETICLE_ASSIGN_OR_RETURN(recipe.interpolation, ToInterpolation(interpolation));
    return session->session.Attach(pattern->set, recipe);
  });
}

int reticle_session_release(reticle_session* session, uint32_t set_id) {
  return CallSession(session, [&] { return session->session.Release(SetId{set_id}); });
}

int reticle_session_process(reticle_session* session, const void* pixels, size_t bytes,
                            const reticle_scene_options* options, const reticle_samples* samples,
                            double* radiances, size_t count) {
  return CallSession(session, [&] {
    const absl::Status other_arguments = CheckSamplesOfFrame(samples, radiances, count);
    RETICLE_ASSIGN_OR_RETURN(const Scene scene,
                             session->scenes.Next(other_arguments, pixels, bytes, options));
    return CopyOut(session->session.Process(scene, samples->samples), radiances);
  });
}

int reticle_session_submit(reticle_session* session, const void* pixels, size_t bytes,
                           const reticle_scene_options* options, const reticle_samples* samples) {
  return CallSession(session, [&] {
    // The frame is recorded first, so that running out of memory cannot lose one that was sent.
    session->due.push_back(samples != nullptr ? samples->samples.count : 0);
    absl::Cleanup unless_sent = [&] { session->due.pop_back(); };
    const absl::Status other_arguments = CheckSamplesOfFrame(samples);
    RETICLE_ASSIGN_OR_RETURN(const Scene scene,
                             session->scenes.Next(other_arguments, pixels, bytes, options));
    RETICLE_RETURN_IF_ERROR(session->session.Submit(scene, samples->samples));
    std::move(unless_sent).Cancel();
    return absl::OkStatus();
  });
}

int reticle_session_collect(reticle_session* session, double* radiances, size_t count) {
  return CallSession(session, [&] {
    if (session->due.empty()) return session->session.Collect().status();
    RETICLE_RETURN_IF_ERROR(CheckRadiances(radiances, count, 1, session->due.front()));
    const absl::StatusOr<std::vector<double>> answer = session->session.Collect();
    session->due.pop_front();
    return CopyOut(answer, radiances);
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
    ImageFormat format = session->scenes.format();
    format.type = PixelType::kFloat64;
    const absl::Status other_arguments =
        CheckArray("composed", composed, size, "elements", {format.shape.pixels()},
                   [&] { return "a scene of " + ToString(format.shape); });
    RETICLE_ASSIGN_OR_RETURN(const Scene scene,
                             session->scenes.Next(other_arguments, pixels, bytes, options));
    RETICLE_ASSIGN_OR_RETURN(const std::vector<double> rows, session->session.Compose(scene));
    format.FromRows(rows.data(), composed);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace reticle::c
