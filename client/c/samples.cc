// The C functions on reticle_samples.

#include "client/c/handles.h"
#include "client/session/server_flags.h"

namespace reticle::c {
namespace {

// Replaces the masks with the list `name`, which goes in `member`.
template <typename T>
int SetList(reticle_samples* samples, uint32_t set_id, std::vector<T> Samples::* member,
            const char* name, const T* list, size_t count) {
  return Modify(samples, [&](reticle_samples& handle) {
    RETICLE_RETURN_IF_ERROR(CheckList(name, list, count, WidestLimits().samples_per_frame));
    Samples listed = Samples::Spin(SetId{set_id}, 0, static_cast<int32_t>(count));
    (listed.*member).assign(list, list + count);
    handle = {std::move(listed)};
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

int reticle_samples_create(reticle_samples** samples) {
  return Create(samples, [] { return reticle_samples(); });
}

void reticle_samples_destroy(reticle_samples* samples) { delete samples; }

int reticle_samples_set_spin(reticle_samples* samples, uint32_t set_id, int32_t first,
                             int32_t count) {
  return Modify(samples, [&](reticle_samples& handle) {
    RETICLE_RETURN_IF_ERROR(WithoutServerFlags(CheckSampleCount(count, WidestLimits())));
    handle = {Samples::Spin(SetId{set_id}, first, count)};
    return absl::OkStatus();
  });
}

int reticle_samples_set_indices(reticle_samples* samples, uint32_t set_id, const int32_t* indices,
                                size_t count) {
  return SetList(samples, set_id, &Samples::indices, "indices", indices, count);
}

int reticle_samples_set_angles(reticle_samples* samples, uint32_t set_id, const double* degrees,
                               size_t count) {
  return SetList(samples, set_id, &Samples::degrees, "degrees", degrees, count);
}

int reticle_samples_set_offsets(reticle_samples* samples, const double* dx, const double* dy,
                                size_t count) {
  return Modify(samples, [&](reticle_samples& handle) {
    if (count != 1 && std::cmp_not_equal(count, handle.samples.count)) {
      return absl::InvalidArgumentError(absl::StrCat(
          count, " offsets for ", handle.samples.count, " masks; give one for each or one for all",
          handle.samples.count == 0 ? ", once the masks are set" : ""));
    }
    if (count == 0) return absl::OkStatus();
    RETICLE_REQUIRE(dx);
    RETICLE_REQUIRE(dy);
    handle.samples.subpixel_offsets.resize(count);
    for (size_t i = 0; i < count; ++i) handle.samples.subpixel_offsets[i] = {dx[i], dy[i]};
    return absl::OkStatus();
  });
}

int reticle_samples_set_frame_offsets(reticle_samples* samples, const double* dx, const double* dy,
                                      size_t frames) {
  return Modify(samples, [&](reticle_samples& handle) {
    RETICLE_RETURN_IF_ERROR(CheckList("dx", dx, frames, kLongestList));
    RETICLE_RETURN_IF_ERROR(CheckList("dy", dy, frames, kLongestList));
    handle.frame_offsets.resize(frames);
    for (size_t i = 0; i < frames; ++i) handle.frame_offsets[i] = {dx[i], dy[i]};
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace reticle::c
