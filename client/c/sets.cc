// The C functions on reticle_set and its builder.

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#include "client/c/handles.h"
#include "client/session/set_source.h"
#include "util/float_environment.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_set_builder {
  reticle::ReticleSetBuilder builder;
  reticle::Shape shape;
};

namespace reticle::c {
namespace {

// Turns one reticle of the caller's into row-major float32.
void ToFloats(const ImageFormat& format, const void* pixels, double full_scale,
              std::span<float> out) {
  if (format.type == PixelType::kFloat32 && full_scale == 1)
    return format.ToRows(pixels, out.data());
  const auto rows = std::make_unique_for_overwrite<std::byte[]>(format.bytes());
  format.ToRows(pixels, rows.get());
  client::ScaleMasks(format.type, rows.get(), full_scale, out);
}

absl::StatusOr<ReticleSet> CopySet(const ImageFormat& format, int32_t count, double full_scale,
                                   const std::byte* pixels) {
  const int64_t each = format.shape.pixels();
  if (format.type == PixelType::kUint8) {
    std::span bytes(reinterpret_cast<const uint8_t*>(pixels), count * each);
    std::vector<uint8_t> rows;
    if (format.is_column_major()) {
      rows.resize(bytes.size());
      for (int64_t i = 0; i < count; ++i) format.ToRows(&bytes[i * each], &rows[i * each]);
      bytes = rows;
    }
    return ReticleSet::FromBytes(format.shape, bytes, full_scale);
  }
  std::vector<float> floats(count * each);
  for (int64_t i = 0; i < count; ++i) {
    ToFloats(format, pixels + i * format.bytes(), full_scale,
             std::span(floats).subspan(i * each, each));
  }
  return ReticleSet::FromPixels(format.shape, std::move(floats));
}

// Wraps the caller's loader. The last set or session that shares `state` frees it.
struct CallbackLoader {
  reticle_load load;
  std::shared_ptr<void> state;
  ImageFormat format;

  // Gives `use` one reticle, in the caller's format.
  absl::Status operator()(int32_t index, absl::FunctionRef<void(const void*)> use) const {
    const auto pixels = std::make_unique_for_overwrite<std::byte[]>(format.bytes());
    RETICLE_RETURN_IF_ERROR(CheckCallback(load(state.get(), index, pixels.get(), format.bytes()),
                                          "load", absl::StatusCode::kFailedPrecondition));
    use(pixels.get());
    return absl::OkStatus();
  }
};

absl::StatusOr<ReticleSet> LoadSet(const CallbackLoader& loader, int32_t count, double full_scale,
                                   const SetCheck& check) {
  if (loader.format.type == PixelType::kUint8) {
    const auto load_bytes = [loader](int32_t index, std::span<uint8_t> out) {
      return loader(index, [&](const void* pixels) { loader.format.ToRows(pixels, out.data()); });
    };
    return ReticleSet::FromByteLoader(loader.format.shape, count, load_bytes, full_scale, check);
  }
  const auto load_floats = [loader, full_scale](int32_t index, std::span<float> out) {
    return loader(index,
                  [&](const void* pixels) { ToFloats(loader.format, pixels, full_scale, out); });
  };
  return ReticleSet::FromLoader(loader.format.shape, count, load_floats, check);
}

// Returns the patches' places, with no pixels yet. `rectangles` has four numbers for each.
absl::StatusOr<std::vector<Patch>> PlacePatches(std::span<const int32_t> rectangles) {
  std::vector<Patch> patches;
  for (size_t at = 0; at < rectangles.size(); at += 4) {
    const Rect place = {rectangles[at], rectangles[at + 1], rectangles[at + 2], rectangles[at + 3]};
    if (std::min(place.height, place.width) < 0 || std::max(place.height, place.width) > kMaxSide) {
      return absl::InvalidArgumentError(absl::StrCat("patch ", patches.size(), " is ", place.height,
                                                     " x ", place.width,
                                                     "; a side may be from 0 to ", kMaxSide));
    }
    patches.push_back({place, {}});
  }
  return patches;
}

// `format` is that of the set. The patches' pixels follow one another in its type and order.
absl::StatusOr<ReticleSet> CopyPatches(const ImageFormat& format, std::vector<Patch> patches,
                                       double full_scale, const void* pixels, size_t bytes) {
  int64_t total = 0;
  for (const Patch& patch : patches) total += patch.place.pixels();
  const int size = PixelBytes(format.type);
  RETICLE_RETURN_IF_ERROR(CheckArray("pixels", pixels, bytes, "bytes", {total, size}, [&] {
    return absl::StrCat("patches of ", total, " pixels of ", ToString(format.type), " in all");
  }));
  std::vector<double> values(total);
  std::vector<float> floats;
  int64_t done = 0;
  for (Patch& patch : patches) {
    floats.resize(patch.place.pixels());
    if (floats.empty()) continue;
    ToFloats({{patch.place.height, patch.place.width}, format.type, format.order},
             static_cast<const std::byte*>(pixels) + done * size, full_scale, floats);
    std::ranges::copy(floats, values.begin() + done);
    patch.pixels = std::span(values).subspan(done, floats.size());
    done += std::ssize(floats);
  }
  return ReticleSet::FromPatches(format.shape, patches);
}

absl::StatusOr<reticle_set> AsHandle(absl::StatusOr<ReticleSet> set) {
  RETICLE_RETURN_IF_ERROR(set.status());
  return reticle_set{*std::move(set)};
}

}  // namespace

extern "C" {

int reticle_set_create(int32_t count, int32_t height, int32_t width, int type, int order,
                       double full_scale, const void* pixels, size_t bytes, reticle_set** set) {
  return Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_ASSIGN_OR_RETURN(const ImageFormat format,
                             ImageFormat::OfSet(count, {height, width}, type, order, full_scale));
    RETICLE_RETURN_IF_ERROR(format.Check(pixels, bytes, count));
    return AsHandle(CopySet(format, count, full_scale, static_cast<const std::byte*>(pixels)));
  });
}

int reticle_set_create_from_loader(int32_t count, int32_t height, int32_t width, int type,
                                   int order, double full_scale, reticle_load load,
                                   reticle_free_state free_state, void* state,
                                   reticle_session* for_session, reticle_set** set) {
  // The library owns the state from here on, so every failure must free it too.
  const auto free = [free_state](void* owned) {
    if (free_state != nullptr) free_state(owned);
  };
  absl::Cleanup unless_shared = [&] { free(state); };
  return Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_ASSIGN_OR_RETURN(const ImageFormat format,
                             ImageFormat::OfSet(count, {height, width}, type, order, full_scale));
    RETICLE_REQUIRE(load);
    SetCheck check;
    if (for_session != nullptr) {
      RETICLE_RETURN_IF_ERROR(Borrow(for_session, [&] {
        check = FitsPool(for_session->client.client, for_session->session);
        return absl::OkStatus();
      }));
    }
    std::move(unless_shared).Cancel();
    return AsHandle(LoadSet({load, {state, free}, format}, count, full_scale, check));
  });
}

int reticle_set_create_sparse(int32_t count, int32_t height, int32_t width, const int32_t* reticles,
                              const int32_t* rows, const int32_t* columns, const double* values,
                              size_t size, reticle_set** set) {
  return Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_RETURN_IF_ERROR(CheckList("reticles", reticles, size, kLongestList));
    RETICLE_RETURN_IF_ERROR(CheckList("rows", rows, size, kLongestList));
    RETICLE_RETURN_IF_ERROR(CheckList("columns", columns, size, kLongestList));
    RETICLE_RETURN_IF_ERROR(CheckList("values", values, size, kLongestList));
    std::vector<SparsePixel> pixels(size);
    for (size_t i = 0; i < size; ++i) pixels[i] = {reticles[i], rows[i], columns[i], values[i]};
    return AsHandle(ReticleSet::FromSparse({height, width}, count, pixels));
  });
}

int reticle_set_create_from_patches(int32_t count, int32_t height, int32_t width, int type,
                                    int order, double full_scale, const int32_t* rectangles,
                                    size_t size, const void* pixels, size_t bytes,
                                    reticle_set** set) {
  return Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_ASSIGN_OR_RETURN(const ImageFormat format,
                             ImageFormat::OfSet(count, {height, width}, type, order, full_scale));
    RETICLE_RETURN_IF_ERROR(CheckArray("rectangles", rectangles, size, "elements", {count, 4},
                                       [&] { return absl::StrCat(count, " patches"); }));
    RETICLE_ASSIGN_OR_RETURN(std::vector<Patch> patches, PlacePatches({rectangles, size}));
    return AsHandle(CopyPatches(format, std::move(patches), full_scale, pixels, bytes));
  });
}

void reticle_set_destroy(reticle_set* set) { delete set; }

int reticle_set_shape(const reticle_set* set, int32_t* count, int32_t* height, int32_t* width) {
  return Call([&] {
    RETICLE_REQUIRE(set);
    RETICLE_REQUIRE(count);
    RETICLE_REQUIRE(height);
    RETICLE_REQUIRE(width);
    *count = set->set.count();
    *height = set->set.shape().height;
    *width = set->set.shape().width;
    return absl::OkStatus();
  });
}

int reticle_set_digest(const reticle_set* set, void* digest, size_t bytes) {
  return Call([&] {
    RETICLE_REQUIRE(set);
    const auto& own = set->set.digest().bytes;
    RETICLE_RETURN_IF_ERROR(CheckArray("digest", digest, bytes, "bytes", {std::ssize(own)},
                                       [] { return std::string("a SHA-256"); }));
    std::memcpy(digest, own.data(), bytes);
    return absl::OkStatus();
  });
}

int reticle_set_read(const reticle_set* set, int32_t index, int order, float* pixels, size_t size) {
  return Call([&] {
    RETICLE_REQUIRE(set);
    if (index < 0 || index >= set->set.count()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no reticle ", index, "; the set has 0 to ", set->set.count() - 1));
    }
    const Shape shape = set->set.shape();
    RETICLE_ASSIGN_OR_RETURN(const ImageFormat format,
                             ImageFormat::Of(shape, RETICLE_FLOAT32, order));
    RETICLE_RETURN_IF_ERROR(CheckArray("pixels", pixels, size, "elements", {shape.pixels()},
                                       [&] { return "a reticle of " + ToString(shape); }));
    std::vector<float> rows(size);
    RETICLE_RETURN_IF_ERROR(set->set.Load(index, rows));
    format.FromRows(rows.data(), pixels);
    return absl::OkStatus();
  });
}

int reticle_set_builder_create(int32_t count, int32_t height, int32_t width,
                               reticle_set_builder** builder) {
  return Create(builder, [&]() -> absl::StatusOr<reticle_set_builder> {
    const Shape shape{height, width};
    RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
    return reticle_set_builder{{shape, count}, shape};
  });
}

void reticle_set_builder_destroy(reticle_set_builder* builder) { delete builder; }

int reticle_set_builder_put(reticle_set_builder* builder, int32_t index, int type, int order,
                            const void* pixels, size_t bytes) {
  const StandardFloatEnvironment environment;
  return Modify(builder, [&](reticle_set_builder& handle) {
    RETICLE_ASSIGN_OR_RETURN(const ImageFormat format, ImageFormat::Of(handle.shape, type, order));
    RETICLE_RETURN_IF_ERROR(format.Check(pixels, bytes, 1));
    std::vector<float> floats(handle.shape.pixels());
    ToFloats(format, pixels, 1, floats);
    return handle.builder.Set(index, floats);
  });
}

int reticle_set_builder_build(const reticle_set_builder* builder, reticle_set** set) {
  return Create(set, [&]() -> absl::StatusOr<reticle_set> {
    RETICLE_REQUIRE(builder);
    return AsHandle(builder->builder.Build());
  });
}

}  // extern "C"
}  // namespace reticle::c
