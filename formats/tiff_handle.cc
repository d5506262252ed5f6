#include "formats/tiff_handle.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {
namespace {

constexpr int kHandled = 1;

int OnError(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format,
            va_list arguments) {
  std::array<char, 256> text = {};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (auto& error = *static_cast<std::string*>(kept); error.empty()) error = text.data();
  return kHandled;
}

// Most warnings are about private tags, but these codecs only warn when they make up pixels.
int OnWarning(TIFF* tiff, void* kept, const char* module, const char* format, va_list arguments) {
  const absl::string_view source = absl::NullSafeStringView(module);
  if (source == "JPEGLib" || absl::StartsWith(source, "Fax")) {
    OnError(tiff, kept, module, format, arguments);
  }
  return kHandled;
}

}  // namespace

TiffHandle::TiffHandle(Descriptor descriptor, const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, &error_);
  tiff_ = TIFFFdOpenExt(descriptor.get(), "TIFF", mode, options.get());
  if (tiff_ != nullptr) descriptor.Release();
}

TiffHandle::~TiffHandle() {
  if (tiff_ != nullptr) TIFFClose(tiff_);
}

}  // namespace reticle::formats
