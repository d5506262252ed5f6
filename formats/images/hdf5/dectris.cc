#include "formats/images/hdf5/dectris.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/hdf5/conventions.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class JoinedParts {
 public:
  JoinedParts(Hdf5Handle file, std::vector<std::string> paths, Sides ends)
      : file_(std::move(file)), paths_(std::move(paths)), ends_(std::move(ends)) {}

  absl::Status Read(const Box& box, std::span<std::byte> values) {
    return ForEachPart(box, values, [&](const Box& own, std::span<std::byte> part) {
      return open_->stored.read(own, part);
    });
  }

  absl::Status FindUnwritten(const Box& box, std::span<uint8_t> flags) {
    return ForEachPart(box, flags, [&](const Box& own, std::span<uint8_t> part) {
      return open_->find_unwritten ? open_->find_unwritten(own, part) : absl::OkStatus();
    });
  }

 private:
  // Opens each part that the box reaches, and gives `use` its own share of the box and of `items`.
  template <typename T, typename Use>
  absl::Status ForEachPart(const Box& box, std::span<T> items, const Use& use) {
    const int64_t each = std::ssize(items) / box.count[0];
    const int64_t end = box.start[0] + box.count[0];
    Box own = box;
    for (int64_t frame = box.start[0]; frame < end; frame += own.count[0]) {
      const size_t part = std::ranges::upper_bound(ends_, frame) - ends_.begin();
      if (!open_ || part != part_) {
        open_.reset();
        RETICLE_ASSIGN_OR_RETURN(open_, OpenDataset(file_.get(), paths_[part]));
        part_ = part;
      }
      own.start[0] = frame - (part == 0 ? 0 : ends_[part - 1]);
      own.count[0] = std::min(end, ends_[part]) - frame;
      RETICLE_RETURN_IF_ERROR(
          use(own, items.subspan((frame - box.start[0]) * each, own.count[0] * each)));
    }
    return absl::OkStatus();
  }

  const Hdf5Handle file_;
  const std::vector<std::string> paths_;
  const Sides ends_;  // One past each part's last frame.
  std::optional<Dataset> open_;
  size_t part_ = 0;
};

// Returns 12 for data_000012, and -1 for a name of any other kind.
int NumberOfPart(absl::string_view name) {
  int number = 0;
  name = name.substr(name.rfind('/') + 1);
  const bool is_part = absl::ConsumePrefix(&name, "data_") && name.size() == 6 &&
                       std::ranges::all_of(name, absl::ascii_isdigit) &&
                       absl::SimpleAtoi(name, &number);
  return is_part ? number : -1;
}

}  // namespace

std::vector<std::string> PartsOfSeries(hid_t file) {
  std::vector<std::string> paths;
  const auto take = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/, void* list) {
    if (NumberOfPart(name) >= 0)
      static_cast<decltype(paths)*>(list)->push_back(absl::StrCat(kEntryData, "/", name));
    return 0;
  };
  H5Literate_by_name(file, kEntryData, H5_INDEX_NAME, H5_ITER_INC, nullptr, take, &paths,
                     H5P_DEFAULT);
  return paths;
}

absl::StatusOr<Dataset> JoinSeries(Hdf5Handle file, std::vector<std::string> paths) {
  Array all;
  Sides ends;
  bool has_unwritten = false;
  for (const std::string& path : paths) {
    if (NumberOfPart(path) != NumberOfPart(paths.front()) + std::ssize(ends)) {
      return Invalid("the part before ", path, " is missing");
    }
    RETICLE_ASSIGN_OR_RETURN(const Dataset part, Within(path, OpenDataset(file.get(), path)));
    const Array& own = part.stored;
    if (ends.empty()) all = {.sides = own.sides, .chunk = own.chunk, .values = own.values};
    if (own.sides.size() < 3 || own.values.type != all.values.type ||
        !std::ranges::equal(std::span(own.sides).subspan(1), std::span(all.sides).subspan(1))) {
      return Invalid(path, " is not a stack of frames like the first part's");
    }
    if (CappedProduct(own.sides, own.values.type.bytes) > own.max_bytes) {
      return Invalid(path, " is truncated or damaged");
    }
    if (__builtin_add_overflow(ends.empty() ? 0 : ends.back(), own.sides[0], &all.sides[0])) {
      return Invalid("there are too many frames");
    }
    if (!ends.empty())
      std::ranges::copy(own.values.other_files, std::back_inserter(all.values.other_files));
    ends.push_back(all.sides[0]);
    has_unwritten = has_unwritten || part.find_unwritten;
  }
  const auto parts =
      std::make_shared<JoinedParts>(std::move(file), std::move(paths), std::move(ends));
  all.read = std::bind_front(&JoinedParts::Read, parts);
  if (!has_unwritten) return Dataset{std::move(all), nullptr};
  return Dataset{std::move(all), std::bind_front(&JoinedParts::FindUnwritten, parts)};
}

}  // namespace reticle::formats
