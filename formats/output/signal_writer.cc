#include "formats/output/signal_writer.h"

#include <vector>

#include "util/status_macros.h"

namespace reticle::formats {

absl::Status SignalWriter::Commit() {
  RETICLE_RETURN_IF_ERROR(Finish());
  return file_.Commit();
}

absl::Status SignalWriter::CommitTogether(std::span<const std::unique_ptr<SignalWriter>> writers) {
  std::vector<OutputFile*> files;
  for (const auto& writer : writers) {
    RETICLE_RETURN_IF_ERROR(writer->Finish());
    files.push_back(&writer->file_);
  }
  return OutputFile::CommitTogether(files);
}

}  // namespace reticle::formats
