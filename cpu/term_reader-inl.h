// Gives the adjoint's kernel the pixels of a term over a block of the image, whatever the set's
// encoding, and wherever the term lies. Highway includes this once for each instruction set.
#if defined(RETICLE_CPU_TERM_READER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_TERM_READER_INL_H_
#undef RETICLE_CPU_TERM_READER_INL_H_
#else
#define RETICLE_CPU_TERM_READER_INL_H_
#endif

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "cpu/adjoint_sums.h"
#include "cpu/decoders-inl.h"
#include "cpu/resample_rect.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

static_assert(kBlockColumnStep % kLanes == 0);

inline int64_t PaddedWidth(Rect block) { return RoundUp(block.width, kBlockColumnStep); }

// In a view, the pixels that pad a block's rows are finite.
class TermReader {
 public:
  // `projection` must outlive the reader.
  explicit TermReader(const BackProjection& projection)
      : projection_(projection),
        set_(projection.set),
        rows_(set_),
        pitch_(set_.row_bytes()),
        set_bytes_(set_.shape.bytes(set_.encoding)) {
    if (projection.resampling == nullptr && set_.encoding == Encoding::kBits)
      bits_.emplace(set_.values);
  }

  // Whether views in place are of bits, and not of floats.
  bool has_bits() const { return bits_.has_value(); }
  const BitTable& bits() const { return *bits_; }  // NOLINT(bugprone-unchecked-optional-access)

  // A view into the set itself. Its corner is null unless the term covers the block, and its pixels
  // need no decoding there.
  HWY_INLINE TileView InPlace(const TermUse& use, Rect block) const {
    const Rect part{block.top - use.top, block.left - use.left, block.height, block.width};
    if (projection_.resampling != nullptr || set_.encoding == Encoding::kBytes ||
        !Contains(set_.shape.reticle, part) || (has_bits() && part.left % 8 != 0)) {
      return {};
    }
    const int64_t row = int64_t{use.source} * set_.shape.reticle.height + part.top;
    const int64_t corner = row * pitch_ + BytesOf(part.left);
    // The padding may reach into the next row, but not past the last.
    if (corner + (part.height - 1) * pitch_ + BytesOf(PaddedWidth(block)) > set_bytes_) return {};
    return {static_cast<const std::byte*>(set_.pixels) + corner, pitch_};
  }

  // A view of floats, in `copy`, which has room for the padded block.
  HWY_NOINLINE TileView Copy(const TermUse& use, Rect block, float* copy) {
    const int64_t width = PaddedWidth(block);
    const Shape reticle = set_.shape.reticle;
    const Rect part =
        Intersection({block.top - use.top, block.left - use.left, block.height, block.width},
                     {0, 0, reticle.height, reticle.width});
    const TileView view{reinterpret_cast<const std::byte*>(copy), width * int64_t{sizeof(float)}};
    const bool fills_copy = part.pixels() == block.height * width;
    if (!fills_copy) std::fill_n(copy, block.height * width, 0.0F);
    if (part.pixels() == 0) return view;
    copy += (use.top + part.top - block.top) * width + (use.left + part.left - block.left);

    if (projection_.resampling != nullptr) {
      const double degrees = projection_.degrees[projection_.terms[use.term].sample];
      if (!fills_copy) turned_.resize(std::max<size_t>(turned_.size(), part.pixels()));
      ResampleRect(*projection_.resampling, degrees, part, fills_copy ? copy : turned_.data());
      for (int64_t row = 0; row < part.height && !fills_copy; ++row)
        std::copy_n(&turned_[row * part.width], part.width, copy + row * width);
      return view;
    }
    const std::byte* from = set_.reticle(use.source) + part.top * pitch_;
    for (int32_t row = 0; row < part.height; ++row, from += pitch_, copy += width)
      CopyRow(from, part.left, part.left + part.width, copy);
    return view;
  }

  // Has the memory fetch a term that will soon be read, if it covers the block.
  HWY_INLINE void Announce(const TermUse& use, Rect block) const {
    const Rect part{block.top - use.top, block.left - use.left, block.height, block.width};
    if (projection_.resampling != nullptr || !Contains(set_.shape.reticle, part)) return;
    const std::byte* corner = set_.reticle(use.source) + part.top * pitch_ + BytesOf(part.left);
    const bool is_one_run = part.width == set_.shape.reticle.width;
    const int64_t bytes = is_one_run ? part.height * pitch_ : BytesOf(PaddedWidth(block));
    for (int32_t row = 0; row < (is_one_run ? 1 : part.height); ++row)
      Prefetch<Cache::kSecond>(corner, row * pitch_, bytes);
  }

 private:
  HWY_INLINE int64_t BytesOf(int64_t columns) const {
    return set_.encoding == Encoding::kBits ? columns / 8 : RowBytes(set_.encoding, columns);
  }

  HWY_INLINE void CopyRow(const std::byte* row, int32_t first, int32_t end, float* to) const {
    if (set_.encoding == Encoding::kFloats) {
      std::memcpy(to, row + BytesOf(first), BytesOf(end - first));
      return;
    }
    // The decoder takes a tile's width, from the start of a word of bits.
    for (int32_t left = first - first % 32; left < end; left += kTileColumns) {
      const int32_t right = std::min(left + kTileColumns, end);
      if (left >= first && right - left == kTileColumns &&
          reinterpret_cast<uintptr_t>(to + (left - first)) % kLineBytes == 0) {
        rows_.DecodeRow(row + BytesOf(left), kTileColumns, to + (left - first));
        continue;
      }
      alignas(kLineBytes) float decoded[kTileColumns];
      rows_.DecodeRow(row + BytesOf(left), right - left, decoded);
      const int32_t from = std::max(left, first);
      std::copy(decoded + (from - left), decoded + (right - left), to + (from - first));
    }
  }

  const BackProjection& projection_;
  const DeviceSet& set_;
  const ReticleReader rows_;
  const int64_t pitch_;
  const int64_t set_bytes_;
  std::optional<BitTable> bits_;
  std::vector<float> turned_;
};

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_TERM_READER_INL_H_
