reticle_find(PNG libpng-dev libpng)
reticle_find(TIFF libtiff-dev libtiff 4.5)  # For error handlers that belong to one file.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CFITSIO REQUIRED IMPORTED_TARGET cfitsio)

reticle_library(formats
  SOURCES
    contact_sheet.cc decoder.cc fits_decoder.cc fortran_frames.cc image_stack.cc input_file.cc
    layer_table.cc npy_decoder.cc npy_header.cc output_file.cc pgm_decoder.cc plot_axis.cc
    png_decoder.cc replacement.cc sample_table.cc signal_envelope.cc signal_file.cc signal_plot.cc
    signal_writer.cc stack_writer.cc stored_type.cc table_header.cc table_reader.cc text_cells.cc
    text_decoder.cc text_file.cc text_numbers.cc tiff_decoder.cc tiff_handle.cc tiff_page.cc
    transpose.cc
  PUBLIC reticle::core
  PRIVATE absl::str_format PkgConfig::CFITSIO PNG::PNG TIFF::TIFF)
