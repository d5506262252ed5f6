#include <sys/resource.h>
#include <unistd.h>
#include <cmath>
#include <csignal>

#include "formats/output/signal_writer.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

namespace fs = std::filesystem;
using formats::OpenSignalFile;
using testing::ElementsAre;
using SignalFileTest = FileTest;
using SignalFileDeathTest = FileTest;

absl::Status WriteSignal(const fs::path& path, const Values& radiances) {
  RETICLE_ASSIGN_OR_RETURN(const auto writer, OpenSignalFile(path));
  RETICLE_RETURN_IF_ERROR(writer->Add(0, radiances));
  return writer->Commit();
}

// Ends a death test's process, with success if the message has `text`.
[[noreturn]] void ExitWith(const absl::Status& status, const char* text) {
  _exit(status.ToString().find(text) == std::string::npos ? 1 : 0);
}

TEST_F(SignalFileTest, CsvHasTheShortestDigitsThatRoundTrip) {
  const auto writer = Must(OpenSignalFile(Path("s.CSV")));
  Must(writer->Add(0, Values{0.1, 0.1 + 0.2, -2.2250738585072014e-308}));
  Must(writer->Add(5, Values{NAN, -INFINITY, 3}));
  Must(writer->Commit());
  EXPECT_EQ(Contents(Path("s.CSV")),
            "frame,sample,radiance\n0,0,0.1\n0,1,0.30000000000000004\n"
            "0,2,-2.2250738585072014e-308\n5,0,nan\n5,1,-inf\n5,2,3\n");
}

TEST_F(SignalFileTest, NpyIsFramesBySamples) {
  const auto writer = Must(OpenSignalFile(Path("s.npy")));
  Must(writer->Add(0, Values{1, 2, 3}));
  EXPECT_TRUE(Fails(writer->Add(1, Values{4}), kInvalid, "CSV"));
  EXPECT_TRUE(Fails(writer->Add(2, Values{4, 5, 6}), kInvalid, "frame 1 has no samples"));
  Must(writer->Add(1, Values{4, 5, 0.1}));
  Must(writer->Commit());
  const std::string file = Contents(Path("s.npy"));
  EXPECT_EQ(Info(file).shape, (Shape{2, 3}));
  EXPECT_THAT(Must(Scene(file)), ElementsAre(1, 2, 3, 4, 5, 0.1));
}

TEST_F(SignalFileTest, DashIsStandardOutput) {
  testing::internal::CaptureStdout();
  Must(WriteSignal("-", {1.5}));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "frame,sample,radiance\n0,0,1.5\n");
}

TEST_F(SignalFileTest, AnAbandonedWriterLeavesTheOlderFile) {
  Must(Must(OpenSignalFile(Write("older", "s.csv")))->Add(0, Values(100000)));
  EXPECT_THAT(Listing(), ElementsAre("s.csv"));
  EXPECT_EQ(Contents(Path("s.csv")), "older");
}

TEST_F(SignalFileTest, ReplacingKeepsLinksAndPermissions) {
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(Write("older", "real.csv"), private_file);
  fs::create_symlink("real.csv", Path("link.csv"));
  Must(WriteSignal(Path("link.csv"), {1}));
  EXPECT_THAT(Listing(), testing::UnorderedElementsAre("real.csv", "link.csv"));
  EXPECT_EQ(Contents(Path("real.csv")), "frame,sample,radiance\n0,0,1\n");
  EXPECT_EQ(fs::status(Path("real.csv")).permissions(), private_file);
}

TEST_F(SignalFileTest, FilesAreCommittedAllOrNone) {
  const auto open_three = [&] {
    std::vector<std::unique_ptr<formats::SignalWriter>> writers;
    for (const char* name : {"old.csv", "new.csv", "last.csv"}) {
      writers.push_back(Must(OpenSignalFile(Path(name))));
    }
    return writers;
  };
  Write("older", "old.csv");
  // A folder that appears during the run fails a rename when those before it have been made.
  for (const char* blocked : {"new.csv", "last.csv"}) {
    const auto writers = open_three();
    fs::create_directory(Path(blocked));
    EXPECT_TRUE(Fails(formats::SignalWriter::CommitTogether(writers), absl::StatusCode::kDataLoss,
                      std::string(blocked) + ": cannot write"));
    EXPECT_THAT(Listing(), testing::UnorderedElementsAre("old.csv", blocked));
    EXPECT_EQ(Contents(Path("old.csv")), "older");
    fs::remove(Path(blocked));
  }
  Must(formats::SignalWriter::CommitTogether(open_three()));
  EXPECT_THAT(Listing(), testing::UnorderedElementsAre("old.csv", "new.csv", "last.csv"));
  EXPECT_EQ(Contents(Path("old.csv")), "frame,sample,radiance\n");
}

TEST_F(SignalFileTest, RefusesABadPathBeforeTheRun) {
  EXPECT_TRUE(Fails(OpenSignalFile(Path("s.txt")), kInvalid, ".csv or .npy"));
  EXPECT_TRUE(Fails(OpenSignalFile(Path("no/s.csv")), absl::StatusCode::kNotFound, "no/s.csv"));
  fs::create_directory(Path("d.csv"));
  EXPECT_TRUE(Fails(OpenSignalFile(Path("d.csv")), kInvalid, "folder"));
}

TEST_F(SignalFileDeathTest, AKilledProcessLeavesNothing) {
  const auto die_writing = [&] {
    const auto writer = Must(OpenSignalFile(Write("older", "s.csv")));
    Must(writer->Add(0, Values(100000)));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(Listing(), ElementsAre("s.csv"));
  EXPECT_EQ(Contents(Path("s.csv")), "older");
}

TEST_F(SignalFileDeathTest, WriteErrorsAreReported) {
  const auto fill_disk = [&] {
    const rlimit limit = {1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    ExitWith(WriteSignal(Write("older", "s.npy"), Values(1000)), "s.npy: cannot write");
  };
  EXPECT_EXIT(fill_disk(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(Listing(), ElementsAre("s.npy"));
  EXPECT_EQ(Contents(Path("s.npy")), "older");

  const auto close_output = [] {
    close(STDOUT_FILENO);
    ExitWith(WriteSignal("-", {1}), "standard output: cannot write");
  };
  EXPECT_EXIT(close_output(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace reticle::test
