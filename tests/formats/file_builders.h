// Makes the bytes of small image files, without the code under test.
#ifndef RETICLE_TESTS_FORMATS_FILE_BUILDERS_H_
#define RETICLE_TESTS_FORMATS_FILE_BUILDERS_H_

#include <png.h>
#include <tiffio.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "reticle/geometry.h"

namespace reticle::test {

template <typename T>
std::string LittleEndian(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
std::string BigEndian(const std::vector<T>& values) {
  std::string bytes = LittleEndian(values);
  for (auto at = bytes.begin(); at != bytes.end(); at += sizeof(T))
    std::reverse(at, at + sizeof(T));
  return bytes;
}

// `shape` is a tuple without its brackets.
std::string Npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false);

// Makes an uncompressed .npz file of each name and its .npy bytes.
using Members = std::vector<std::pair<std::string, std::string>>;
std::string Npz(const Members& members);

// Makes one header and its data. `axes` start with the width.
using Cards = std::vector<std::pair<std::string, std::string>>;
std::string FitsUnit(int bitpix, const std::vector<int64_t>& axes, const std::string& data,
                     const Cards& more = {}, bool extension = false);

// The file has a palette of greys if its pixels have 8 bits or fewer.
std::string Bmp(Shape shape, int bits, uint32_t compression, const std::string& data);

std::string Mrc(int32_t frames, Shape shape, int32_t mode, const std::string& data);

// These make an element, an array of MATLAB's class `kind`, and a whole MAT-file of version 5.
std::string MatElement(uint32_t type, const std::string& data);
std::string MatArray(uint32_t kind, const std::vector<int32_t>& sides, const std::string& name,
                     const std::string& elements);
std::string MatFile(const std::string& arrays);

struct PngImage {
  Shape shape;
  std::string rows;  // The rows are packed as in a PNG.
  int bits = 8;
  int colour_type = PNG_COLOR_TYPE_GRAY;
  bool interlaced = false;
  std::vector<png_color> palette;
};
std::string Png(const PngImage& image);

struct TiffImage {
  Shape shape;
  std::vector<std::string> blocks;  // Strips or tiles, before compression.
  int bits = 8;
  int format = SAMPLEFORMAT_UINT;
  int photometric = PHOTOMETRIC_MINISBLACK;
  int samples = 1;
  bool alpha = false;
  bool planar = false;
  int compression = COMPRESSION_NONE;
  int strip_rows = 0;  // 0 puts all the rows in one strip.
  int tile_side = 0;   // 0 writes strips, not tiles.
  bool thumbnail = false;
  std::string description;
  std::vector<uint16_t> palette;  // The reds, then the greens, then the blues.
};
std::string Tiff(const std::vector<TiffImage>& pages, const char* mode = "w");

}  // namespace reticle::test

#endif  // RETICLE_TESTS_FORMATS_FILE_BUILDERS_H_
