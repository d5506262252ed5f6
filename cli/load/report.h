#ifndef RETICLE_CLI_LOAD_REPORT_H_
#define RETICLE_CLI_LOAD_REPORT_H_

#include <optional>
#include <span>
#include <string>

#include "cli/load/measurement.h"

namespace reticle::load {

// Lines of a table, each with its newline.
std::string ReportHeader();
std::string ReportRow(const Measurement& measurement);

// One object: the figures of `headline`, but with frames, errors and checks counted over `all`,
// which are also listed under "cases" if there are several.
std::string Json(const Measurement& headline, std::span<const Measurement> all,
                 std::optional<int> capacity);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_REPORT_H_
