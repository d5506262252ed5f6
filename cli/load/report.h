// Formats the load tester's measurements as a table or as JSON.
#ifndef RETICLE_CLI_LOAD_REPORT_H_
#define RETICLE_CLI_LOAD_REPORT_H_

#include <optional>
#include <span>
#include <string>

#include "cli/load/measurement.h"

namespace reticle::load {

// Both return whole lines of the table, with their newlines.
std::string ReportHeader();
std::string ReportRow(const Measurement& measurement);

// Returns one object with the figures of `headline`, except that frames, errors and checks are
// counted over `all`. If `all` has several measurements, they are listed under "cases".
std::string Json(const Measurement& headline, std::span<const Measurement> all,
                 std::optional<int> capacity);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_REPORT_H_
