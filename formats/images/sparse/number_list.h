// Reads one of the lists in which a sparse array keeps its indices and its values.
#ifndef RETICLE_FORMATS_IMAGES_SPARSE_NUMBER_LIST_H_
#define RETICLE_FORMATS_IMAGES_SPARSE_NUMBER_LIST_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace reticle::formats {

// The list is read a piece at a time, so memory never depends on the size that a header claims.
class NumberList {
 public:
  // Fills `numbers` from number `first` on. Pieces are asked for in order, and only once.
  using ReadPiece = std::function<absl::Status(int64_t first, std::span<double> numbers)>;

  // `name` is for messages.
  NumberList(std::string name, int64_t size, ReadPiece read)
      : name_(std::move(name)), size_(size), read_(std::move(read)) {}

  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }

  // Lets the numbers be asked for in any order, by keeping every piece. Call it before any is read.
  void KeepAll() { keeps_all_ = true; }

  // `at` is below size(). Unless all are kept, it must not be less than the last one.
  absl::StatusOr<double> Value(int64_t at);
  // The same for a whole number.
  absl::StatusOr<int64_t> Index(int64_t at);

 private:
  std::string name_;
  int64_t size_;
  ReadPiece read_;
  bool keeps_all_ = false;
  int64_t first_ = 0;  // The place in the list of held_[0].
  std::vector<double> held_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_SPARSE_NUMBER_LIST_H_
