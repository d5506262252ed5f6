// Reads NumPy's .npy files, and its .npz files, which are zip archives of them.
#include <zip.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/decoding/container.h"
#include "formats/images/sparse/scipy.h"
#include "formats/images/unsupported.h"
#include "formats/npy_header.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

absl::Status ZipError(zip_error_t* error) {
  return Invalid("the zip archive is truncated or damaged: ", zip_error_strerror(error));
}

// One file in an archive. If it is compressed, seeking back decompresses it again from its start.
class ZipMember {
 public:
  ZipMember(std::shared_ptr<zip_t> archive, const zip_stat_t& facts)
      : archive_(std::move(archive)),
        index_(facts.index),
        size_(static_cast<int64_t>(std::min<uint64_t>(facts.size, INT64_MAX))),
        is_stored_(facts.comp_method == ZIP_CM_STORE) {}

  int64_t size() const { return size_; }
  bool is_stored() const { return is_stored_; }

  absl::Status Read(int64_t offset, std::span<std::byte> bytes) {
    absl::Status status = MoveTo(offset);
    if (status.ok()) status = ReadNext(bytes);
    // libzip compares the checksum when it is asked for more than there is.
    if (char more = 0; status.ok() && at_ == size_ && zip_fread(file_.get(), &more, 1) < 0) {
      status = ZipError(zip_file_get_error(file_.get()));
    }
    if (!status.ok()) file_.reset();
    return status;
  }

 private:
  absl::Status MoveTo(int64_t offset) {
    if (file_ == nullptr || offset < at_) {
      file_.reset(zip_fopen_index(archive_.get(), index_, 0));
      if (file_ == nullptr) return ZipError(zip_get_error(archive_.get()));
      at_ = 0;
    }
    constexpr int64_t kSkippedBytes = 64 << 10;
    if (is_stored_ && offset - at_ > kSkippedBytes) {
      if (zip_fseek(file_.get(), offset, SEEK_SET) != 0) {
        return ZipError(zip_file_get_error(file_.get()));
      }
      at_ = offset;
    }
    while (at_ < offset) {
      skipped_.resize(std::min(kSkippedBytes, offset - at_));
      RETICLE_RETURN_IF_ERROR(ReadNext(skipped_));
    }
    return absl::OkStatus();
  }

  absl::Status ReadNext(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const zip_int64_t got = zip_fread(file_.get(), bytes.data(), bytes.size());
      if (got < 0) return ZipError(zip_file_get_error(file_.get()));
      if (got == 0) return Invalid("the array is truncated");
      at_ += got;
      bytes = bytes.subspan(got);
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<zip_t> archive_;
  const uint64_t index_;
  const int64_t size_;
  const bool is_stored_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_ = {nullptr, zip_fclose};
  int64_t at_ = 0;
  std::vector<std::byte> skipped_;
};

bool IsSparseArchive(zip_t* archive) {
  const auto has = [&](const char* name) { return zip_name_locate(archive, name, 0) >= 0; };
  return has("data.npy") && has("shape.npy") &&
         (has("format.npy") || has("coords.npy") || has("indptr.npy"));
}

absl::Status CheckIsNotZarr(zip_t* archive) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const absl::string_view name = absl::NullSafeStringView(zip_get_name(archive, i, 0));
    if (IsZarrMetadata(name.substr(name.rfind('/') + 1))) return ZarrError();
  }
  return absl::OkStatus();
}

absl::StatusOr<NpyHeader> HeaderOf(ZipMember& member) {
  return ReadNpyHeader(std::bind_front(&ZipMember::Read, &member), member.size());
}

absl::StatusOr<NpzMember> OpenMember(const std::shared_ptr<zip_t>& archive, int64_t file_size,
                                     const std::string& name) {
  zip_stat_t facts;
  if (zip_stat(archive.get(), (name + ".npy").c_str(), 0, &facts) != 0) {
    return absl::NotFoundError(name);
  }
  const auto member = std::make_shared<ZipMember>(archive, facts);
  RETICLE_ASSIGN_OR_RETURN(const NpyHeader header, HeaderOf(*member));
  const auto read = [member, start = header.data_offset](int64_t at, std::span<std::byte> bytes) {
    return member->Read(start + at, bytes);
  };
  const int64_t packed = std::min<uint64_t>(facts.comp_size, file_size);
  const int64_t most = packed * (member->is_stored() ? 1 : kBestDeflateRatio);
  return NpzMember{header, read, std::min(member->size(), most) - header.data_offset};
}

class NpzArchive final : public Container {
 public:
  NpzArchive(std::shared_ptr<zip_t> archive, int64_t file_size)
      : archive_(std::move(archive)), file_size_(file_size) {}

  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    std::vector<ArrayEntry> entries;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      zip_stat_t facts;
      if (zip_stat_index(archive_.get(), i, 0, &facts) != 0) {
        return ZipError(zip_get_error(archive_.get()));
      }
      absl::string_view name = facts.name;
      if (!absl::ConsumeSuffix(&name, ".npy") || absl::StartsWith(name, "__MACOSX/")) continue;
      ZipMember member(archive_, facts);
      RETICLE_ASSIGN_OR_RETURN(const NpyHeader header, Within(Printable(name), HeaderOf(member)));
      ArrayEntry& entry =
          entries.emplace_back(NumericEntry(std::string(name), header.shape, header.type_name));
      if (!header.is_numeric) entry.is_image = entry.is_list = false;
    }
    if (!entries.empty()) return entries;
    return Invalid("this zip archive has no NumPy arrays: unzip it, or save a spreadsheet as CSV");
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    RETICLE_ASSIGN_OR_RETURN(const NpzMember member, OpenMember(archive_, file_size_, name));
    const NpyHeader& header = member.header;
    RETICLE_RETURN_IF_ERROR(header.type_error);
    Array array = FlatArray(header.StoredSides(), header.type, header.big_endian, member.read);
    if (header.fortran_order) array.SetColumnMajor();
    array.max_bytes = member.max_bytes;
    return DecodeArray(std::move(array), request);
  }

 private:
  const std::shared_ptr<zip_t> archive_;
  const int64_t file_size_;
};

}  // namespace

DecoderOr OpenNpy(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(const NpyHeader header,
                           ReadNpyHeader(std::bind_front(&InputFile::Read, &file), file.size()));
  RETICLE_RETURN_IF_ERROR(header.type_error);
  Array array = ArrayInFile(std::move(file), header.data_offset, header.StoredSides(), header.type,
                            header.big_endian);
  if (header.fortran_order) array.SetColumnMajor();
  return DecodeArray(std::move(array), request);
}

ContainerOr OpenNpz(InputFile&& file) {
  Descriptor descriptor = file.descriptor().Duplicate();
  int code = 0;
  zip_t* archive = zip_fdopen(descriptor.get(), 0, &code);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    absl::Status status = ZipError(&error);
    zip_error_fini(&error);
    return status;
  }
  descriptor.Release();
  std::shared_ptr<zip_t> owned(archive, zip_discard);
  RETICLE_RETURN_IF_ERROR(CheckIsNotZarr(archive));
  if (IsSparseArchive(archive)) {
    return OpenSparseNpz(std::bind_front(OpenMember, std::move(owned), file.size()));
  }
  return std::make_unique<NpzArchive>(std::move(owned), file.size());
}

}  // namespace reticle::formats
