#ifndef RETICLE_FORMATS_REPLACEMENT_H_
#define RETICLE_FORMATS_REPLACEMENT_H_

#include <filesystem>
#include <string>

#include "util/descriptor.h"

namespace reticle::formats {

// A file with no name, in the folder of `target`. If there is none, errno says why.
Descriptor CreateUnnamedFile(const std::filesystem::path& target);

// Puts a nameless file in place of `target`, in steps that its destructor undoes unless it is kept.
// A step that returns false sets errno. Only the constructor allocates, so running out of memory
// cannot leave a step half done.
class Replacement {
 public:
  // `file` must outlive it, and have its bytes on the disk.
  Replacement(const Descriptor& file, const std::filesystem::path& target);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  // Gives the file a temporary name, since only rename replaces a file in one step.
  bool Prepare();
  // Gives any older file a temporary name too. Without this, Replace cannot be undone.
  bool SaveOlder();
  bool Replace();
  void Keep() { kept_ = true; }

 private:
  const Descriptor& file_;
  const std::string source_;
  const std::filesystem::path target_;
  const std::filesystem::path newer_;
  const std::filesystem::path older_;
  bool saved_older_ = false;
  bool replaced_ = false;
  bool kept_ = false;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_REPLACEMENT_H_
