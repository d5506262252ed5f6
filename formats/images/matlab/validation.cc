#include "formats/images/matlab/validation.h"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kMatTagBytes = 8;
constexpr int64_t kMatPieceBytes = 64 << 10;
constexpr int kMatDeepestNesting = 64;

absl::Status MatDamaged(absl::string_view how) {
  return Invalid("the MAT-file is truncated or damaged: ", how);
}

// Reads the bytes of one variable from start to end, and decompresses them if need be.
class MatStream {
 public:
  MatStream(const InputFile& file, int64_t start, int64_t bytes, bool compressed)
      : file_(file), at_(start), end_(start + bytes), compressed_(compressed) {
    if (compressed_) inflateInit(&zlib_);
  }
  ~MatStream() {
    if (compressed_) inflateEnd(&zlib_);
  }
  MatStream(const MatStream&) = delete;
  MatStream& operator=(const MatStream&) = delete;

  // `bytes` must be small, since that much memory is allocated.
  absl::StatusOr<std::string> Read(int64_t bytes) {
    std::string taken(bytes, '\0');
    if (compressed_) {
      RETICLE_ASSIGN_OR_RETURN(const int64_t got, Inflate(taken));
      if (got < bytes) return MatDamaged("a variable ends early");
    } else {
      RETICLE_RETURN_IF_ERROR(file_.Read(at_, std::as_writable_bytes(std::span(taken))));
      at_ += bytes;
    }
    return taken;
  }

  absl::Status Skip(int64_t bytes) {
    if (!compressed_) at_ += std::exchange(bytes, 0);
    for (; bytes > 0; bytes -= kMatPieceBytes) {
      RETICLE_RETURN_IF_ERROR(Read(std::min(bytes, kMatPieceBytes)).status());
    }
    return absl::OkStatus();
  }

  // Reads to the end of a compressed variable, so that zlib verifies the checksum.
  absl::Status Finish() {
    std::string rest(kMatTagBytes * 8, '\0');
    return compressed_ ? Inflate(rest).status() : absl::OkStatus();
  }

 private:
  // Fills `to` and returns the number of bytes, which falls short only at the end of the stream.
  absl::StatusOr<int64_t> Inflate(std::string& to) {
    zlib_.next_out = reinterpret_cast<Bytef*>(to.data());
    zlib_.avail_out = to.size();
    while (zlib_.avail_out > 0) {
      if (zlib_.avail_in == 0 && at_ < end_) {
        RETICLE_ASSIGN_OR_RETURN(packed_,
                                 file_.ReadUpTo(at_, std::min(kMatPieceBytes, end_ - at_)));
        at_ += std::ssize(packed_);
        zlib_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        zlib_.avail_in = packed_.size();
      }
      // Some writers leave the stream unfinished, with no checksum.
      const int outcome = inflate(&zlib_, Z_NO_FLUSH);
      if (outcome == Z_STREAM_END || outcome == Z_BUF_ERROR) break;
      if (outcome != Z_OK) return MatDamaged("a variable cannot be unpacked");
    }
    return std::ssize(to) - zlib_.avail_out;
  }

  const InputFile& file_;
  int64_t at_;
  const int64_t end_;
  const bool compressed_;
  z_stream zlib_ = {};
  std::string packed_;
};

// An array is a series of elements: its flags, its sides, its name, and then by its class values or
// further arrays. Each element has a tag with its type and size.
class MatWalker {
 public:
  MatWalker(MatStream& stream, bool big_endian) : stream_(stream), big_endian_(big_endian) {}

  absl::Status WalkArray(int64_t bytes, MatCheck depth, int nesting = 0) {
    if (nesting > kMatDeepestNesting) return Invalid("its structs or cells are nested too deeply");
    Claims claims;
    for (int64_t index = 0; bytes >= kMatTagBytes; ++index) {
      RETICLE_ASSIGN_OR_RETURN(const Element element, NextElement(bytes));
      RETICLE_RETURN_IF_ERROR(CheckElement(index, element, claims));
      const bool is_enough = depth == MatCheck::kName
                                 ? index == kName
                                 : depth == MatCheck::kSizes && index == kFirstValues;
      if (is_enough && !claims.HasArrays()) return absl::OkStatus();
      if (element.type == MAT_T_MATRIX) {
        RETICLE_RETURN_IF_ERROR(WalkArray(element.unread, MatCheck::kValues, nesting + 1));
        ++claims.arrays_found;
      } else {
        RETICLE_RETURN_IF_ERROR(stream_.Skip(element.unread));
      }
    }
    if (claims.arrays_found < claims.ArraysPromised() ||
        (claims.HasValues() && claims.count > 0 && !claims.values_found)) {
      return MatDamaged("an array has fewer elements than its shape promises");
    }
    return nesting == 0 ? stream_.Finish() : stream_.Skip(bytes);
  }

 private:
  enum ElementIndex { kFlags, kSides, kName, kFirstValues };

  struct Element {
    uint32_t type = 0;
    int64_t bytes = 0;
    std::string start;   // The element's data, if that is short and is not an array.
    int64_t unread = 0;  // The bytes of the element still in the stream, with padding.
  };

  struct Claims {
    int kind = MAT_C_EMPTY;
    bool is_logical = false;
    int64_t count = 0;
    int64_t name_bytes = 0;  // The length of each field's name.
    int64_t fields = 0;
    int64_t arrays_found = 0;
    bool values_found = false;

    bool HasValues() const { return kind >= MAT_C_DOUBLE && kind <= MAT_C_UINT64; }
    bool HasArrays() const { return !HasValues() && kind != MAT_C_CHAR && kind != MAT_C_SPARSE; }
    int64_t ArraysPromised() const {
      if (kind == MAT_C_CELL || kind == MAT_C_FUNCTION) return count;
      return CappedProduct(fields, count);
    }
  };

  uint32_t WordAt(absl::string_view bytes, size_t at) const {
    return at + 4 <= bytes.size() ? NumberAt<uint32_t>(bytes, at, big_endian_) : 0;
  }

  // Reads the next element's tag, and subtracts the element's length from `room`.
  absl::StatusOr<Element> NextElement(int64_t& room) {
    RETICLE_ASSIGN_OR_RETURN(const std::string tag, stream_.Read(kMatTagBytes));
    room -= kMatTagBytes;
    // In the small format, up to four bytes of data share the tag's eight.
    if (const uint32_t word = WordAt(tag, 0); word >> 16 != 0) {
      if (word >> 16 > 4) return MatDamaged("a tag is wrong");
      return Element{word & 0xFFFF, word >> 16, tag.substr(4, word >> 16)};
    }
    Element element = {WordAt(tag, 0), WordAt(tag, 4)};
    if (element.bytes > room) return MatDamaged("an element is longer than what holds it");
    element.unread = std::min((element.bytes + 7) / 8 * 8, room);
    room -= element.unread;
    if (element.type != MAT_T_MATRIX && element.bytes <= 1024) {
      RETICLE_ASSIGN_OR_RETURN(element.start, stream_.Read(element.bytes));
      element.unread -= element.bytes;
    }
    return element;
  }

  absl::Status CheckElement(int64_t index, const Element& element, Claims& claims) const {
    if (index == kFlags) {
      claims.kind = static_cast<int>(WordAt(element.start, 0) & 0xFF);
      claims.is_logical = (WordAt(element.start, 0) & MAT_F_LOGICAL) != 0;
    }
    if (index == kSides && claims.kind != MAT_C_OPAQUE) {
      if (element.start.size() < 8) return MatDamaged("an array's shape is wrong");
      std::vector<int64_t> sides;
      for (size_t at = 0; at < element.start.size(); at += 4)
        sides.push_back(WordAt(element.start, at));
      claims.count = CappedProduct(sides);
    }
    // Octave gives a sparse logical matrix the class of a dense one, so its row indices would pass
    // for its values.
    if (index == kFirstValues && claims.kind == MAT_C_UINT8 && claims.is_logical &&
        element.type == MAT_T_INT32) {
      return Invalid("Octave does not save a sparse logical matrix properly: save double() of it");
    }
    if (index == kFirstValues && (claims.HasValues() || claims.kind == MAT_C_CHAR)) {
      // MATLAB gives some short strings no bytes at all.
      const bool is_text = claims.kind == MAT_C_CHAR;
      const int64_t each = is_text ? 1 : Mat_SizeOf(static_cast<matio_types>(element.type & 15));
      if (claims.count > (is_text ? 1024 : 0) + (each == 0 ? 0 : element.bytes / each)) {
        return MatDamaged("an array has fewer values than its shape promises");
      }
      claims.values_found = true;
    }
    // An object is a struct with its class's name before its fields' names.
    if (claims.kind == MAT_C_STRUCT || claims.kind == MAT_C_OBJECT) {
      const int64_t first = kFirstValues + (claims.kind == MAT_C_OBJECT ? 1 : 0);
      if (index == first) claims.name_bytes = WordAt(element.start, 0);
      if (index == first + 1 && claims.name_bytes > 0)
        claims.fields = element.bytes / claims.name_bytes;
    }
    return absl::OkStatus();
  }

  MatStream& stream_;
  const bool big_endian_;
};

}  // namespace

absl::StatusOr<int64_t> ValidateMatVariable(const InputFile& file, int64_t offset, MatCheck depth) {
  RETICLE_ASSIGN_OR_RETURN(const std::string order, file.ReadUpTo(kMatHeaderBytes - 2, 2));
  const bool big_endian = order == "MI";
  RETICLE_ASSIGN_OR_RETURN(std::string tag, file.ReadUpTo(offset, kMatTagBytes));
  if (std::ssize(tag) < kMatTagBytes) return MatDamaged("it ends within a tag");
  const bool compressed = NumberAt<uint32_t>(tag, 0, big_endian) == MAT_T_COMPRESSED;
  const int64_t claimed = NumberAt<uint32_t>(tag, 4, big_endian);
  const int64_t start = offset + kMatTagBytes;
  const int64_t stored = std::min(claimed, file.size() - start);
  // Octave counts four bytes too many in some arrays of characters.
  if (claimed != stored && (compressed || claimed != stored + 4)) {
    return MatDamaged("a variable runs past its end");
  }

  MatStream stream(file, start, stored, compressed);
  if (compressed) {
    RETICLE_ASSIGN_OR_RETURN(tag, stream.Read(kMatTagBytes));
  }
  const int64_t bytes = compressed ? NumberAt<uint32_t>(tag, 4, big_endian) : stored;
  if (NumberAt<uint32_t>(tag, 0, big_endian) != MAT_T_MATRIX) return MatDamaged("a tag is wrong");
  if (bytes > stored * kBestDeflateRatio) return MatDamaged("a variable claims more than it holds");
  RETICLE_RETURN_IF_ERROR(MatWalker(stream, big_endian).WalkArray(bytes, depth));
  return start + stored;
}

}  // namespace reticle::formats
