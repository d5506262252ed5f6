#include "tests/formats/file_builders.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace reticle::test {
namespace {

std::string Padded(std::string text, size_t multiple, char fill) {
  text.resize((text.size() + multiple - 1) / multiple * multiple, fill);
  return text;
}

void WritePage(TIFF* tiff, TiffImage page) {
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, page.shape.height);
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, page.shape.width);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, page.bits);
  TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, page.format);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, page.photometric);
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, page.samples);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
               page.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, page.compression);
  TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, page.description.c_str());
  if (page.thumbnail) TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
  const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  if (page.alpha) TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &alpha);
  if (const size_t size = page.palette.size() / 3; size > 0) {
    TIFFSetField(tiff, TIFFTAG_COLORMAP, page.palette.data(), &page.palette[size],
                 &page.palette[2 * size]);
  }
  if (page.tile_side > 0) {
    TIFFSetField(tiff, TIFFTAG_TILEWIDTH, page.tile_side);
    TIFFSetField(tiff, TIFFTAG_TILELENGTH, page.tile_side);
  } else {
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP,
                 page.strip_rows > 0 ? page.strip_rows : page.shape.height);
  }
  const auto write = page.tile_side > 0 ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
  for (uint32_t i = 0; i < page.blocks.size(); ++i) {
    if (write(tiff, i, page.blocks[i].data(), std::ssize(page.blocks[i])) < 0) {
      throw std::runtime_error("libtiff refused a block");
    }
  }
  TIFFWriteDirectory(tiff);
}

}  // namespace

std::string Bmp(Shape shape, int bits, uint32_t compression, const std::string& data) {
  std::vector<uint32_t> table;
  for (uint32_t i = 0; bits <= 8 && i < 1U << bits; ++i) table.push_back(i * 0x010101);
  if (compression == 3) table = {0xF00, 0xF0, 0xF};
  const auto start = static_cast<int32_t>(54 + 4 * table.size());
  return "BM" +
         LittleEndian<int32_t>({0, 0, start, 40, shape.width, shape.height, 1 + (bits << 16),
                                static_cast<int32_t>(compression), 0, 0, 0, 0, 0}) +
         LittleEndian(table) + data;
}

std::string Mrc(int32_t frames, Shape shape, int32_t mode, const std::string& data) {
  const std::string sizes = LittleEndian<int32_t>({shape.width, shape.height, frames, mode});
  return Padded(Padded(sizes, 208, '\0') + "MAP DD", 1024, '\0') + data;
}

std::string MatElement(uint32_t type, const std::string& data) {
  return LittleEndian<uint32_t>({type, static_cast<uint32_t>(data.size())}) + Padded(data, 8, '\0');
}

std::string MatArray(uint32_t kind, const std::vector<int32_t>& sides, const std::string& name,
                     const std::string& elements) {
  return MatElement(14, MatElement(6, LittleEndian<uint32_t>({kind, 0})) +
                            MatElement(5, LittleEndian(sides)) + MatElement(1, name) + elements);
}

std::string MatFile(const std::string& arrays) {
  return Padded("MATLAB 5.0", 124, ' ') + LittleEndian<uint16_t>({0x100}) + "IM" + arrays;
}

std::string Npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran) {
  const std::string dictionary =
      absl::StrCat("{'descr': '", type, "', 'fortran_order': ", fortran ? "True" : "False",
                   ", 'shape': (", shape, "), }\n");
  return absl::StrCat("\x93NUMPY",
                      LittleEndian<uint16_t>({1, static_cast<uint16_t>(dictionary.size())}),
                      dictionary, data);
}

std::string Npz(const Members& members) {
  std::string files;
  std::string directory;
  for (const auto& [array, bytes] : members) {
    const std::string name = array + ".npy";
    const auto size = static_cast<uint32_t>(bytes.size());
    const auto sum =
        static_cast<uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), size));
    const std::string facts = LittleEndian<uint16_t>({20, 0, 0, 0, 33}) +
                              LittleEndian<uint32_t>({sum, size, size}) +
                              LittleEndian<uint16_t>({static_cast<uint16_t>(name.size()), 0});
    absl::StrAppend(&directory, "PK\1\2", LittleEndian<uint16_t>({20}), facts,
                    std::string(10, '\0'),
                    LittleEndian<uint32_t>({static_cast<uint32_t>(files.size())}), name);
    absl::StrAppend(&files, "PK\3\4", facts, name, bytes);
  }
  const auto count = static_cast<uint16_t>(members.size());
  return absl::StrCat(files, directory, "PK\5\6", LittleEndian<uint16_t>({0, 0, count, count}),
                      LittleEndian<uint32_t>({static_cast<uint32_t>(directory.size()),
                                              static_cast<uint32_t>(files.size())}),
                      std::string(2, '\0'));
}

std::string FitsUnit(int bitpix, const std::vector<int64_t>& axes, const std::string& data,
                     const Cards& more, bool extension) {
  Cards cards = {{"BITPIX", absl::StrCat(bitpix)}, {"NAXIS", absl::StrCat(axes.size())}};
  for (size_t i = 0; i < axes.size(); ++i) {
    cards.emplace_back(absl::StrCat("NAXIS", i + 1), absl::StrCat(axes[i]));
  }
  if (extension) cards.insert(cards.end(), {{"PCOUNT", "0"}, {"GCOUNT", "1"}});
  cards.insert(cards.end(), more.begin(), more.end());
  std::string header =
      Padded(extension ? "XTENSION= 'IMAGE   '" : "SIMPLE  =                    T", 80, ' ');
  for (const auto& [name, value] : cards) {
    header += Padded(absl::StrCat(Padded(name, 8, ' '), "= ", value), 80, ' ');
  }
  return Padded(header + "END", 2880, ' ') + Padded(data, 2880, '\0');
}

std::string Png(const PngImage& image) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_write_fn(
      png, &file,
      [](png_structp from, png_bytep bytes, size_t size) {
        static_cast<std::string*>(png_get_io_ptr(from))->append(bytes, bytes + size);
      },
      [](png_structp) {});
  png_set_IHDR(png, info, image.shape.width, image.shape.height, image.bits, image.colour_type,
               image.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (!image.palette.empty()) png_set_PLTE(png, info, image.palette.data(), image.palette.size());
  png_set_check_for_invalid_index(png, 0);
  png_write_info(png, info);
  const size_t row_bytes = image.rows.size() / image.shape.height;
  for (int passes = png_set_interlace_handling(png); passes > 0; --passes) {
    for (size_t at = 0; at < image.rows.size(); at += row_bytes) {
      png_write_row(png, reinterpret_cast<png_const_bytep>(&image.rows[at]));
    }
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string Tiff(const std::vector<TiffImage>& pages, const char* mode) {
  const int descriptor = memfd_create("tiff", 0);
  TIFF* tiff = TIFFFdOpen(descriptor, "tiff", mode);
  for (const TiffImage& page : pages) WritePage(tiff, page);
  std::string file(lseek(descriptor, 0, SEEK_END), '\0');
  file.resize(pread(descriptor, file.data(), file.size(), 0));
  TIFFClose(tiff);
  return file;
}

}  // namespace reticle::test
