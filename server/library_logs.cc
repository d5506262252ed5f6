#include "server/library_logs.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <grpcpp/version_info.h>

// Newer releases of gRPC and Protocol Buffers log through Abseil. Debian's each have a hook.
#define RETICLE_GRPC_HAS_OWN_LOG (GRPC_CPP_VERSION_MAJOR == 1 && GRPC_CPP_VERSION_MINOR < 65)
#define RETICLE_PROTOBUF_HAS_OWN_LOG (GOOGLE_PROTOBUF_VERSION < 4022000)

#ifdef RETICLE_HAVE_ABSL_LOG
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#endif
#if RETICLE_PROTOBUF_HAS_OWN_LOG
#include <google/protobuf/stubs/logging.h>
#endif

#include "absl/base/log_severity.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "util/text.h"

namespace reticle::server {
namespace {

spdlog::logger* library_logger = nullptr;

void LogForLibrary(absl::LogSeverity severity, absl::string_view file, int line,
                   absl::string_view text) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err, spdlog::level::critical};
  // The message is quoted, since it may hold what a peer has sent.
  library_logger->log(
      kLevels[static_cast<int>(absl::NormalizeLogSeverity(severity))],
      absl::StrCat(file.substr(file.rfind('/') + 1), ":", line, ": ", Quoted(text)));
}

#ifdef RETICLE_HAVE_ABSL_LOG
class AbseilSink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    // A fatal message comes twice, the second time with a stack trace.
    const absl::string_view text =
        entry.stacktrace().empty() ? entry.text_message() : entry.stacktrace();
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      LogForLibrary(entry.log_severity(), entry.source_basename(), entry.source_line(), line);
    }
  }
};
#endif

}  // namespace

void CaptureLibraryLogs(spdlog::logger& logger) {
  library_logger = &logger;
#ifdef RETICLE_HAVE_ABSL_LOG
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(new AbseilSink);
#endif
#if RETICLE_GRPC_HAS_OWN_LOG
  gpr_set_log_function([](gpr_log_func_args* entry) {
    const bool error = entry->severity == GPR_LOG_SEVERITY_ERROR;
    LogForLibrary(error ? absl::LogSeverity::kError : absl::LogSeverity::kInfo, entry->file,
                  entry->line, entry->message);
  });
#endif
#if RETICLE_PROTOBUF_HAS_OWN_LOG
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char* file, int line, const std::string& text) {
        // The four levels of Protocol Buffers have the same numbers as Abseil's.
        LogForLibrary(static_cast<absl::LogSeverity>(level), file, line, text);
      });
#endif
}

}  // namespace reticle::server
