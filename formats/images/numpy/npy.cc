#include <functional>
#include <utility>

#include "formats/images/decoding/array.h"
#include "formats/npy_header.h"
#include "util/status_macros.h"

namespace reticle::formats {

DecoderOr OpenNpy(InputFile file, const Request& request) {
  RETICLE_ASSIGN_OR_RETURN(const NpyHeader header,
                           ReadNpyHeader(std::bind_front(&InputFile::Read, &file), file.size()));
  RETICLE_RETURN_IF_ERROR(header.type_error);
  Array array = ArrayInFile(std::move(file), header.data_offset, header.StoredSides(), header.type,
                            header.big_endian);
  if (header.fortran_order) array.ShowReversed();
  return DecodeArray(std::move(array), request);
}

}  // namespace reticle::formats
