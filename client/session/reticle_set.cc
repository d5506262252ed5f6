#include "reticle/reticle_set.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/session/set_source.h"
#include "core/model/limit_checks.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

std::vector<float> Rounded(std::span<const double> pixels) {
  const StandardFloatEnvironment environment;
  return {pixels.begin(), pixels.end()};
}

absl::StatusOr<int32_t> CountReticles(Shape shape, size_t pixels) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, 1, WidestLimits()));
  if (pixels % shape.pixels() != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(pixels, " pixels are not a whole number of ", ToString(shape), " reticles"));
  }
  const auto count = static_cast<int32_t>(std::min<size_t>(pixels / shape.pixels(), INT32_MAX));
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
  return count;
}

template <typename T>
client::ReadReticles ReadFromLoader(Shape shape,
                                    std::function<absl::Status(int32_t, std::span<T>)> loader) {
  return [size = static_cast<size_t>(shape.pixels()), loader = std::move(loader)](
             int32_t first, int32_t /*most*/,
             std::vector<std::byte>& scratch) -> absl::StatusOr<Bytes> {
    scratch.resize(size * sizeof(T));
    RETICLE_RETURN_IF_ERROR(loader(first, {reinterpret_cast<T*>(scratch.data()), size}));
    return scratch;
  };
}

// Masks of bytes, as compact as they can be.
absl::StatusOr<client::SetSource> ScaledBytes(SetShape shape, client::ReadReticles read,
                                              double full_scale, const SetCheck& check) {
  RETICLE_ASSIGN_OR_RETURN(const auto two, client::FindTwoBytes(shape, read, check));
  const StandardFloatEnvironment environment;
  client::SetSource source = client::SourceOfBytes(shape, std::move(read), two, [&](uint8_t byte) {
    return static_cast<float>(byte / full_scale);
  });
  if (CheckValues(source.values).ok()) return source;
  return absl::InvalidArgumentError(
      absl::StrCat("a full scale of ", full_scale, " makes pixels that are not finite"));
}

}  // namespace

ReticleSet::ReticleSet(client::SetSource source, const Digest& digest)
    : source_(std::make_shared<const client::SetSource>(std::move(source))), digest_(digest) {}

absl::StatusOr<ReticleSet> ReticleSet::FromPixels(Shape shape, std::vector<float> pixels) {
  RETICLE_ASSIGN_OR_RETURN(const int32_t count, CountReticles(shape, pixels.size()));
  const auto all = std::make_shared<const std::vector<float>>(std::move(pixels));
  const client::ReadReticles read =
      client::ReadFromMemory(std::as_bytes(std::span(*all)), SetShape{shape, 1}.bytes(), all);
  return client::HashSet({{shape, count}, read}, {});
}

absl::StatusOr<ReticleSet> ReticleSet::FromPixels(Shape shape, std::span<const double> pixels) {
  RETICLE_RETURN_IF_ERROR(CountReticles(shape, pixels.size()).status());
  return FromPixels(shape, Rounded(pixels));
}

absl::StatusOr<ReticleSet> ReticleSet::FromLoader(Shape shape, int32_t count, Loader loader,
                                                  const SetCheck& check) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
  return client::HashSet({{shape, count}, ReadFromLoader(shape, std::move(loader))}, check);
}

absl::StatusOr<ReticleSet> ReticleSet::FromBytes(Shape shape, std::span<const uint8_t> pixels,
                                                 double full_scale) {
  RETICLE_ASSIGN_OR_RETURN(const int32_t count, CountReticles(shape, pixels.size()));
  const client::ReadReticles read = client::ReadFromMemory(std::as_bytes(pixels), shape.pixels());
  RETICLE_ASSIGN_OR_RETURN(const auto view, ScaledBytes({shape, count}, read, full_scale, {}));
  RETICLE_ASSIGN_OR_RETURN(client::SetSource copy, client::CopyOf(view, {}));
  return client::HashSet(std::move(copy), {});
}

absl::StatusOr<ReticleSet> ReticleSet::FromByteLoader(Shape shape, int32_t count, ByteLoader loader,
                                                      double full_scale, const SetCheck& check) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
  RETICLE_ASSIGN_OR_RETURN(
      client::SetSource source,
      ScaledBytes({shape, count}, ReadFromLoader(shape, std::move(loader)), full_scale, check));
  return client::HashSet(std::move(source), check);
}

Shape ReticleSet::shape() const { return source_->shape.reticle; }
int32_t ReticleSet::count() const { return source_->shape.count; }
const std::vector<float>& ReticleSet::values() const { return source_->values; }
int64_t ReticleSet::encoded_bytes() const { return source_->reticle_bytes(); }

absl::Status ReticleSet::Encode(int32_t index, std::span<std::byte> bytes) const {
  if (const auto& records = source_->records) {
    std::ranges::fill(bytes.first(encoded_bytes()), std::byte{0});
    for (const SparseRecord* next = &records->all[records->starts[index]];
         std::bit_cast<uint64_t>(*next) != 0; ++next) {
      std::memcpy(&bytes[size_t{next->index} * sizeof(float)], &next->value, sizeof(float));
    }
    return absl::OkStatus();
  }
  std::vector<std::byte> scratch;
  RETICLE_ASSIGN_OR_RETURN(const Bytes reticle, source_->read(index, 1, scratch));
  std::ranges::copy(reticle, bytes.begin());
  return absl::OkStatus();
}

absl::Status ReticleSet::Load(int32_t index, std::span<float> pixels) const {
  if (values().empty()) return Encode(index, std::as_writable_bytes(pixels));
  std::vector<std::byte> codes(encoded_bytes());
  RETICLE_RETURN_IF_ERROR(Encode(index, codes));
  const auto [height, width] = shape();
  for (int64_t row = 0; row < height; ++row) {
    DecodeRow(&codes[row * (encoded_bytes() / height)], values(),
              pixels.subspan(row * width, width));
  }
  return absl::OkStatus();
}

absl::Status ReticleSetBuilder::Set(int32_t index, std::span<const float> pixels) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape_, count_, WidestLimits()));
  if (index < 0 || index >= count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no reticle ", index, "; the set has 0 to ", count_ - 1));
  }
  if (std::ssize(pixels) != shape_.pixels()) {
    return absl::InvalidArgumentError(
        absl::StrCat("reticle ", index, " has ", pixels.size(), " pixels, not ", ToString(shape_)));
  }
  reticles_.resize(count_);
  reticles_[index] = std::make_shared<const std::vector<float>>(pixels.begin(), pixels.end());
  return absl::OkStatus();
}

absl::Status ReticleSetBuilder::Set(int32_t index, std::span<const double> pixels) {
  return Set(index, Rounded(pixels));
}

absl::StatusOr<ReticleSet> ReticleSetBuilder::Build() const {
  const int64_t missing = std::ranges::find(reticles_, nullptr) - reticles_.begin();
  if (missing < count_) {
    return absl::FailedPreconditionError(absl::StrCat("reticle ", missing, " was never given"));
  }
  return ReticleSet::FromLoader(shape_, count_,
                                [reticles = reticles_](int32_t index, std::span<float> out) {
                                  std::ranges::copy(*reticles[index], out.begin());
                                  return absl::OkStatus();
                                });
}

}  // namespace reticle
