// Writes output files atomically: any exit leaves either the older file or the whole new one.
#ifndef RETICLE_FORMATS_OUTPUT_FILE_H_
#define RETICLE_FORMATS_OUTPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "util/descriptor.h"

namespace reticle::formats {

// Returns DATA_LOSS whatever the errno, since a failed output is no fault of the input or a node.
absl::Status WriteError(absl::string_view name, int error);

// Writes at `offset`, or else at the file's position. Returns 0, or the errno of a failed write.
int WriteAll(const Descriptor& file, std::span<const std::byte> bytes,
             std::optional<int64_t> offset = {});

// The file has no name until Commit. Writes are buffered. Errors name the file, and after one every
// call fails.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::filesystem::path& path);

  // Standard output supports only Append and Commit, and cannot take back what has been written.
  static absl::StatusOr<OutputFile> StandardOutput();

  const std::string& name() const { return name_; }

  // A library that does its own writing uses descriptor() in place of Append, and Fail for errors.
  const Descriptor& descriptor() const { return descriptor_; }
  absl::Status Fail(int error);

  // Sets aside room for a file that will have at least this size, or says now that there is none.
  absl::Status Reserve(int64_t bytes);

  absl::Status Append(absl::string_view text);
  absl::Status Append(std::span<const std::byte> bytes);
  // WriteAt does not move the position of the next Append.
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes);

  absl::Status Commit();
  // Commits all the files, or leaves every older one as it was.
  static absl::Status CommitTogether(std::span<OutputFile* const> files);

 private:
  OutputFile(std::string name, std::filesystem::path target, Descriptor descriptor)
      : name_(std::move(name)), target_(std::move(target)), descriptor_(std::move(descriptor)) {}

  absl::Status Flush();
  // Returns the file that failed, if any, and its errno.
  static std::pair<OutputFile*, int> ReplaceAll(std::span<OutputFile* const> files);

  std::string name_;
  std::filesystem::path target_;  // Empty for standard output.
  Descriptor descriptor_;
  std::string buffer_;
  absl::Status failure_;
};

// Refuses an output that is one of the inputs, by whatever name.
absl::Status CheckIsNoInput(const std::string& output, std::span<const std::string> inputs);

// Returns the path's extension in lower case, with its dot.
std::string SuffixOf(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_FILE_H_
