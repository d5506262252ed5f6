find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)

# The fuzzer's entry point is built into the tests, which drive it with seeded mutations.
reticle_program(formats_test
  SOURCES
    file_builders.cc formats_fuzzer.cc mutation_test.cc
    images/array_test.cc images/fits_test.cc images/npy_test.cc images/pgm_png_test.cc
    images/real_files_test.cc images/text_matrix_test.cc images/tiff_test.cc
    output/signal_writer_test.cc output/stack_writer_test.cc
    plot/signal_plot_test.cc
    tables/layer_table_test.cc tables/sample_table_test.cc
  LINK reticle::formats GTest::gmock GTest::gtest_main PNG::PNG TIFF::TIFF ZLIB::ZLIB)
add_test(NAME formats_test COMMAND formats_test)
