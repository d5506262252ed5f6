reticle_find(PNG libpng-dev libpng)
reticle_find(JPEG libjpeg-dev libjpeg-turbo)
reticle_find(TIFF libtiff-dev libtiff 4.5)  # For error handlers that belong to one file.
reticle_find(EXPAT libexpat1-dev expat)
reticle_find(ZLIB zlib1g-dev zlib)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CFITSIO REQUIRED IMPORTED_TARGET cfitsio)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)

# conda-forge's HDF5 has no file for pkg-config, though matio's asks for one, and CMake's own module
# would run HDF5's compiler wrapper. So these two are found as plain libraries.
find_path(HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(HDF5_LIBRARY NAMES hdf5 hdf5_serial NAMES_PER_DIR)
find_path(MATIO_INCLUDE_DIR matio.h)
find_library(MATIO_LIBRARY matio)
if(NOT (HDF5_INCLUDE_DIR AND HDF5_LIBRARY AND MATIO_INCLUDE_DIR AND MATIO_LIBRARY))
  message(FATAL_ERROR "Reticle needs HDF5 and matio. Install Debian's packages libhdf5-dev and "
                      "libmatio-dev, or conda-forge's hdf5 and libmatio.")
endif()

# HDF5 loads a filter's plugin when a file needs it. conda-forge has them inside Python packages.
cmake_path(GET HDF5_LIBRARY PARENT_PATH libraries)
set(patterns ${libraries}/hdf5/serial/plugins/*.so
             ${libraries}/python3.??/site-packages/bitshuffle/plugin/libh5LZF*.so)
foreach(filter blosc blosc2 bshuf bzip2 lz4 zstd)
  list(APPEND patterns ${libraries}/python3.??/site-packages/hdf5plugin/plugins/libh5${filter}.so)
endforeach()
file(GLOB plugins ${patterns})
if(NOT plugins MATCHES bshuf)
  message(WARNING "HDF5's Bitshuffle plugin was not found, so detectors' files will need "
                  "HDF5_PLUGIN_PATH. Install Debian's bitshuffle, or conda-forge's hdf5plugin.")
endif()
list(JOIN plugins "\n" listing)
file(WRITE ${PROJECT_BINARY_DIR}/hdf5-plugins.txt "${listing}")  # For scripts/bundle.
list(TRANSFORM plugins REPLACE "/[^/]*$" "" OUTPUT_VARIABLE plugin_folders)
list(REMOVE_DUPLICATES plugin_folders)
list(SORT plugin_folders ORDER DESCENDING)  # hdf5plugin's Bitshuffle has more codecs.
list(JOIN plugin_folders : plugin_folders)

reticle_library(formats
  SOURCES
    input_file.cc npy_header.cc output_file.cc stored_type.cc text_cells.cc text_file.cc
    tiff_handle.cc
    images/bmp.cc images/envi.cc images/file_list.cc images/gzip.cc images/identify.cc
    images/image_file.cc images/image_name.cc images/image_stack.cc images/jpeg.cc images/mrc.cc
    images/numpy.cc images/pgm.cc images/png.cc images/raw.cc images/unsupported.cc
    images/decoding/array.cc images/decoding/array_frames.cc images/decoding/axis_roles.cc
    images/decoding/calibration.cc images/decoding/channels.cc images/decoding/container.cc
    images/decoding/decoder.cc images/decoding/picture.cc
    images/fits/fits.cc images/fits/image.cc
    images/hdf5/conventions.cc images/hdf5/dataset.cc images/hdf5/dectris.cc images/hdf5/handle.cc
    images/hdf5/hdf5.cc images/hdf5/sources.cc images/hdf5/unwritten.cc
    images/matlab/mat.cc images/matlab/mat73.cc images/matlab/sparse.cc images/matlab/validation.cc
    images/sparse/image_axes.cc images/sparse/number_list.cc images/sparse/scipy.cc
    images/sparse/sparse_array.cc
    images/text/labels.cc images/text/matrix.cc images/text/text.cc
    images/tiff/description.cc images/tiff/ome.cc images/tiff/page.cc images/tiff/tiff.cc
    images/tiff/xml.cc
    output/contact_sheet.cc output/png_encoder.cc output/signal_writer.cc output/stack_writer.cc
    plot/axis.cc plot/envelope.cc plot/image_figure.cc plot/signal_plot.cc plot/svg.cc
    plot/trace_figures.cc plot/trace_panel.cc
    tables/layer_table.cc tables/sample_table.cc tables/signal_table.cc tables/table_header.cc
    tables/table_reader.cc
  PUBLIC reticle::core
  PRIVATE absl::str_format EXPAT::EXPAT ${HDF5_LIBRARY} JPEG::JPEG ${MATIO_LIBRARY}
          PkgConfig::CFITSIO PkgConfig::LIBZIP PNG::PNG TIFF::TIFF ZLIB::ZLIB)
target_include_directories(reticle_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${MATIO_INCLUDE_DIR})
target_compile_definitions(reticle_formats PRIVATE RETICLE_HDF5_PLUGIN_FOLDERS="${plugin_folders}")
