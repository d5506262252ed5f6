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

set(decoders
  array.cc array_frames.cc axis_roles.cc bmp.cc calibration.cc channels.cc container.cc decoder.cc
  envi.cc fits.cc fits_image.cc fits_screen.cc hdf5.cc hdf5_attributes.cc hdf5_chunks.cc
  hdf5_conventions.cc hdf5_dataset.cc hdf5_gaps.cc hdf5_handle.cc hdf5_master.cc hdf5_sources.cc
  hdf5_superblock.cc jpeg.cc mat.cc mat73.cc mat_screen.cc mat_sparse.cc mat_variable.cc mrc.cc
  npy.cc npz.cc orientation.cc pgm.cc picture.cc png.cc raw.cc text.cc text_axes.cc text_labels.cc
  text_matrix.cc tiff.cc tiff_description.cc tiff_ome.cc tiff_page.cc tiff_pixels.cc xml.cc)
list(TRANSFORM decoders PREPEND decoders/)

reticle_library(formats
  SOURCES
    ${decoders}
    contact_sheet.cc file_mapping.cc file_order.cc file_stamp.cc folder.cc foreign.cc gzip.cc
    identify.cc image_file.cc
    image_name.cc image_stack.cc input_file.cc layer_table.cc npy_header.cc output_file.cc
    png_encoder.cc replacement.cc sample_table.cc signal_file.cc signal_writer.cc stack_writer.cc
    stored_type.cc table_header.cc table_reader.cc text_cells.cc text_file.cc text_numbers.cc
    tiff_handle.cc
    plot/axis.cc plot/envelope.cc plot/image_figure.cc plot/signal_plot.cc plot/svg.cc
    plot/trace_figures.cc plot/trace_panel.cc
  PUBLIC reticle::core
  PRIVATE absl::str_format EXPAT::EXPAT ${HDF5_LIBRARY} JPEG::JPEG ${MATIO_LIBRARY}
          PkgConfig::CFITSIO PkgConfig::LIBZIP PNG::PNG TIFF::TIFF ZLIB::ZLIB)
target_include_directories(reticle_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${MATIO_INCLUDE_DIR})
target_compile_definitions(reticle_formats PRIVATE RETICLE_HDF5_PLUGIN_FOLDERS="${plugin_folders}")
