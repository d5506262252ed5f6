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

// DATA_LOSS, whatever the errno: an output that fails is no fault of the input, or of a server.
absl::Status WriteError(absl::string_view name, int error);

// Returns 0, or the errno of the write that failed.
int WriteAll(const Descriptor& file, std::span<const std::byte> bytes,
             std::optional<int64_t> offset = {});

// A file that has no name until Commit, so that however the process ends, it leaves either the
// older file or the whole new one. Writes are buffered. Errors name the file, and after one every
// call fails.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::filesystem::path& path);

  // Takes only Append and Commit, and cannot take back what it has written.
  static absl::StatusOr<OutputFile> StandardOutput();

  const std::string& name() const { return name_; }

  // For a library that does its own writing, in place of Append, and for its errno if it fails.
  const Descriptor& descriptor() const { return descriptor_; }
  absl::Status Fail(int error);

  // Sets aside room for a file that will have at least this size, or says now that there is none.
  absl::Status Reserve(int64_t bytes);

  absl::Status Append(absl::string_view text);
  absl::Status Append(std::span<const std::byte> bytes);
  // It leaves the place of the next Append as it was.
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

// In lower case, with its dot.
std::string SuffixOf(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_FILE_H_
