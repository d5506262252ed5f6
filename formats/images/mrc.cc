// Reads MRC2014 and its forerunners, from electron microscopes. A file has a header of 1,024 bytes,
// an extended header, and then the sections.
#include <algorithm>
#include <string>
#include <utility>

#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kMrcHeaderBytes = 1024;

// Offsets of the header's 32-bit words.
enum MrcWord {
  kMrcColumns = 0,
  kMrcRows = 4,
  kMrcSections = 8,
  kMrcMode = 12,
  kMrcSectionsPerVolume = 36,
  kMrcSpaceGroup = 88,
  kMrcExtendedBytes = 92,
  kImodStamp = 152,
  kImodFlags = 156,
};

struct MrcHeader {
  std::string bytes;
  bool big_endian = false;

  int64_t operator[](MrcWord word) const { return NumberAt<int32_t>(bytes, word, big_endian); }

  // Tests the byte order: a small number that is read in the wrong order is a large one.
  bool IsPlausible() const {
    return std::ranges::all_of(std::array{kMrcColumns, kMrcRows, kMrcSections},
                               [&](MrcWord word) { return (*this)[word] >= 0; }) &&
           std::min({(*this)[kMrcColumns], (*this)[kMrcRows], (*this)[kMrcSections]}) < 65536 &&
           static_cast<uint64_t>((*this)[kMrcMode]) < 65536;
  }
};

absl::StatusOr<StoredType> MrcType(const MrcHeader& header) {
  const int64_t mode = header[kMrcMode];
  if (mode == 0) {
    // The standard's bytes are signed. IMOD's are not, unless a flag says so.
    constexpr int64_t kImod = 1146047817;
    const bool is_unsigned = header[kImodStamp] == kImod && (header[kImodFlags] & 1) == 0;
    return StoredType{is_unsigned ? StoredType::kUnsigned : StoredType::kSigned, 1};
  }
  if (mode == 1) return StoredType{StoredType::kSigned, 2};
  if (mode == 2) return StoredType{StoredType::kFloat, 4};
  if (mode == 3 || mode == 4) return ComplexError();
  if (mode == 6) return StoredType{StoredType::kUnsigned, 2};
  if (mode == 12) return StoredType{StoredType::kFloat, 2};
  return Invalid("MRC mode ", mode, " is not read: save it in mode 0, 1, 2, 6 or 12");
}

}  // namespace

DecoderOr OpenMrc(InputFile&& file, const ImageRequest& request) {
  MrcHeader header;
  RETICLE_ASSIGN_OR_RETURN(header.bytes, file.ReadUpTo(0, kMrcHeaderBytes));
  if (std::ssize(header.bytes) < kMrcHeaderBytes) return Invalid("the file is truncated");
  // The machine stamp is often wrong or absent.
  header.big_endian = header.bytes[212] == 0x11;
  if (!header.IsPlausible()) header.big_endian = !header.big_endian;
  if (!header.IsPlausible() || header[kMrcExtendedBytes] < 0) {
    return Invalid("the MRC header is damaged");
  }
  RETICLE_ASSIGN_OR_RETURN(const StoredType type, MrcType(header));

  Sides sides = {header[kMrcSections], header[kMrcRows], header[kMrcColumns]};
  const int64_t depth = header[kMrcSectionsPerVolume];
  const bool has_volumes = header[kMrcSpaceGroup] >= 401 && header[kMrcSpaceGroup] <= 630;
  if (has_volumes && depth > 0 && sides[0] % depth == 0) {
    sides = {sides[0] / depth, depth, sides[1], sides[2]};
  }
  return DecodeArray(ArrayInFile(std::move(file), kMrcHeaderBytes + header[kMrcExtendedBytes],
                                 std::move(sides), type, header.big_endian),
                     request);
}

}  // namespace reticle::formats
