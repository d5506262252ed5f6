// Gives tests a temporary folder, and short ways to read images from bytes.
#ifndef RETICLE_TESTS_FORMATS_FILE_TEST_H_
#define RETICLE_TESTS_FORMATS_FILE_TEST_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include "formats/images/image_stack.h"
#include "tests/support/status_matchers.h"
#include "util/status_macros.h"

namespace reticle::test {

using Values = std::vector<double>;

inline absl::StatusOr<Values> SceneValues(formats::ImageStack& stack, int64_t frame) {
  return WithPixelType(stack.info().scene_type, [&]<typename T>(T) -> absl::StatusOr<Values> {
    std::vector<T> pixels(stack.info().shape.pixels());
    RETICLE_RETURN_IF_ERROR(stack.ReadScene(frame, std::as_writable_bytes(std::span(pixels))));
    return Values(pixels.begin(), pixels.end());
  });
}

inline std::string Contents(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// A test with an empty folder of its own.
class FileTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "/reticle-formats-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path Path(const std::string& name) const { return folder_ / name; }

  std::filesystem::path Write(const std::string& bytes, const std::string& name = "input") const {
    std::ofstream(Path(name), std::ios::binary) << bytes;
    return Path(name);
  }

  std::vector<std::string> Listing() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  // Each of these takes the bytes of an image file.
  auto Open(const std::string& bytes) const { return formats::OpenImageStack(Write(bytes)); }
  formats::StackInfo Info(const std::string& bytes) const { return Must(Open(bytes))->info(); }

  absl::StatusOr<Values> Scene(const std::string& bytes, int64_t frame = 0) const {
    RETICLE_ASSIGN_OR_RETURN(const auto stack, Open(bytes));
    return SceneValues(*stack, frame);
  }

  std::vector<float> Mask(const std::string& bytes, int64_t frame = 0) const {
    const auto stack = Must(Open(bytes));
    std::vector<float> pixels(stack->info().shape.pixels());
    Must(stack->ReadMask(frame, pixels));
    return pixels;
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_FORMATS_FILE_TEST_H_
