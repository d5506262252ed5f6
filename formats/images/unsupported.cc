#include "formats/images/unsupported.h"

#include "absl/strings/match.h"
#include "formats/errors.h"

namespace reticle::formats {
namespace {

struct UnsupportedFormat {
  const char* name;
  const char* reader;
  absl::string_view suffix;
  absl::string_view signature;  // Empty if the format has no signature at its start.
};

constexpr UnsupportedFormat kUnsupportedFormats[] = {
    {"DigitalMicrograph", "rosettasciio or HyperSpy", ".dm3", {}},
    {"DigitalMicrograph", "rosettasciio or HyperSpy", ".dm4", {}},
    {"Merlin MIB", "rosettasciio or HyperSpy", ".mib", "MQ1,"},
    {"SER video", "OpenCV", {}, "LUCAM-RECORDER"},
    {"TIA SER", "rosettasciio or HyperSpy", ".ser", "II\x97\x01"},
    {"NanoMegas BLO", "rosettasciio or HyperSpy", ".blo", "IMGBLO"},
    {"Princeton SPE", "imageio", ".spe", {}},
    {"EDF", "fabio", ".edf", "{\nHeaderID"},
    {"EDF", "fabio", {}, "{\r\nHeaderID"},
    {"EDF", "fabio", {}, "{\nEDF_"},
    {"CBF", "fabio", ".cbf", "###CBF"},
    {"netCDF-3", "xarray or netCDF4", {}, "CDF\1"},
    {"netCDF-3", "xarray or netCDF4", {}, "CDF\2"},
    {"netCDF-3", "xarray or netCDF4", {}, "CDF\5"},
};

}  // namespace

absl::Status UnsupportedFormatError(absl::string_view format, absl::string_view reader) {
  return Invalid("this is ", format, ", which the command does not read: open it in Python with ",
                 reader, ", and pass the array to reticle.apply");
}

absl::Status CheckIsNotUnsupported(absl::string_view start, absl::string_view suffix) {
  for (const UnsupportedFormat& format : kUnsupportedFormats) {
    if ((!format.signature.empty() && absl::StartsWith(start, format.signature)) ||
        (!suffix.empty() && suffix == format.suffix)) {
      return UnsupportedFormatError(format.name, format.reader);
    }
  }
  return absl::OkStatus();
}

bool IsZarrMetadata(absl::string_view name) {
  return name == "zarr.json" || name == ".zarray" || name == ".zgroup";
}

absl::Status ZarrError() { return UnsupportedFormatError("Zarr", "zarr"); }

}  // namespace reticle::formats
