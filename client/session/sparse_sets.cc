// Sets that are given by their pixels that are not 0.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "client/session/set_source.h"
#include "core/model/limit_checks.h"
#include "reticle/reticle_set.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// Writes a sparse set's records, in order. Use it in the standard floating-point environment.
class RecordWriter {
 public:
  RecordWriter(SetShape shape, size_t most_pixels) : shape_(shape) {
    records_->all.reserve(most_pixels + shape.count);
    records_->starts.reserve(shape.count + 1);
    records_->starts.push_back(0);
  }

  // Adds a pixel that is inside the shape, unless it rounds to 0.
  absl::Status Add(int64_t row, int64_t column, double value) {
    const auto rounded = static_cast<float>(value);
    if (!std::isfinite(rounded)) return NotFinite(row, column, rounded);
    if (rounded != 0)
      records_->all.push_back(
          {static_cast<uint32_t>(row * shape_.reticle.width + column), rounded});
    return absl::OkStatus();
  }

  void EndReticle() {
    records_->all.emplace_back();
    records_->starts.push_back(std::ssize(records_->all));
  }

  absl::Status NotFinite(int64_t row, int64_t column, float value) const {
    return absl::InvalidArgumentError(
        absl::StrCat("reticle ", records_->starts.size() - 1, ", row ", row, ", column ", column,
                     " is ", value, " as a float32; reticles must be finite"));
  }

  absl::StatusOr<ReticleSet> Finish(std::optional<int32_t> clipped) {
    const std::vector<SparseRecord>& all = records_->all;
    RETICLE_RETURN_IF_ERROR(CheckSparseSet(shape_, std::ssize(all) - shape_.count, WidestLimits()));
    client::SetSource source{
        shape_, client::ReadFromMemory(std::as_bytes(std::span(all)), sizeof(all[0]), records_)};
    source.records = records_;
    source.clipped = clipped;
    return client::HashSet(std::move(source), {});
  }

 private:
  const SetShape shape_;
  const std::shared_ptr<client::SparseRecords> records_ = std::make_shared<client::SparseRecords>();
};

auto PlaceOf(const SparsePixel& pixel) {
  return std::tuple(pixel.reticle, pixel.row, pixel.column);
}

absl::Status CheckPlace(const SparsePixel& pixel, SetShape set) {
  if (pixel.reticle < 0 || pixel.reticle >= set.count) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no reticle ", pixel.reticle, "; the set has 0 to ", set.count - 1));
  }
  if (Contains(set.reticle, {pixel.row, pixel.column, 1, 1})) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("reticle ", pixel.reticle, ", row ", pixel.row,
                                                 ", column ", pixel.column,
                                                 " is outside the shape, ", ToString(set.reticle)));
}

}  // namespace

absl::StatusOr<ReticleSet> ReticleSet::FromSparse(Shape shape, int32_t count,
                                                  std::span<const SparsePixel> pixels) {
  RETICLE_RETURN_IF_ERROR(CheckSparseSet({shape, count}, 0, WidestLimits()));
  for (const SparsePixel& pixel : pixels)
    RETICLE_RETURN_IF_ERROR(CheckPlace(pixel, {shape, count}));
  std::vector<SparsePixel> sorted;
  if (!std::ranges::is_sorted(pixels, {}, PlaceOf)) {
    sorted.assign(pixels.begin(), pixels.end());
    std::ranges::stable_sort(sorted, {}, PlaceOf);
    pixels = sorted;
  }
  const StandardFloatEnvironment environment;
  RecordWriter writer({shape, count}, pixels.size());
  auto next = pixels.begin();
  for (int32_t reticle = 0; reticle < count; ++reticle) {
    while (next != pixels.end() && next->reticle == reticle) {
      SparsePixel sum = *next;
      for (++next; next != pixels.end() && PlaceOf(*next) == PlaceOf(sum); ++next)
        sum.value += next->value;
      RETICLE_RETURN_IF_ERROR(writer.Add(sum.row, sum.column, sum.value));
    }
    writer.EndReticle();
  }
  return writer.Finish(std::nullopt);
}

absl::StatusOr<ReticleSet> ReticleSet::FromPatches(Shape shape, std::span<const Patch> patches) {
  const SetShape set{shape, static_cast<int32_t>(std::min<size_t>(patches.size(), INT32_MAX))};
  RETICLE_RETURN_IF_ERROR(CheckSparseSet(set, 0, WidestLimits()));
  size_t most_pixels = 0;
  for (const Patch& patch : patches) most_pixels += patch.pixels.size();
  const StandardFloatEnvironment environment;
  RecordWriter writer(set, most_pixels);
  std::optional<int32_t> clipped;
  for (int32_t reticle = 0; reticle < set.count; ++reticle) {
    const auto [place, pixels] = patches[reticle];
    if (place.height < 0 || place.width < 0 || place.pixels() != std::ssize(pixels)) {
      return absl::InvalidArgumentError(absl::StrCat("the patch of reticle ", reticle, " has ",
                                                     pixels.size(), " pixels, not ",
                                                     ToString(Shape{place.height, place.width})));
    }
    for (int64_t i = 0; i < std::ssize(pixels); ++i) {
      const int64_t row = place.top + i / place.width;
      const int64_t column = place.left + i % place.width;
      if (row >= 0 && row < shape.height && column >= 0 && column < shape.width) {
        RETICLE_RETURN_IF_ERROR(writer.Add(row, column, pixels[i]));
      } else if (const auto lost = static_cast<float>(pixels[i]); !std::isfinite(lost)) {
        return writer.NotFinite(row, column, lost);
      } else if (lost != 0) {
        clipped = clipped.value_or(reticle);
      }
    }
    writer.EndReticle();
  }
  return writer.Finish(clipped);
}

bool ReticleSet::is_sparse() const { return source_->records != nullptr; }

std::vector<SparsePixel> ReticleSet::NonzeroPixels() const {
  std::vector<SparsePixel> pixels;
  if (!is_sparse()) return pixels;
  const StandardFloatEnvironment environment;
  const auto width = static_cast<uint32_t>(shape().width);
  pixels.reserve(source_->records->all.size() - count());
  int32_t reticle = 0;
  for (const SparseRecord& record : source_->records->all) {
    if (record.value == 0) {
      ++reticle;
    } else {
      pixels.push_back({reticle, static_cast<int32_t>(record.index / width),
                        static_cast<int32_t>(record.index % width), record.value});
    }
  }
  return pixels;
}

}  // namespace reticle
