find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)

# The fuzzer's entry point is built into the tests, which drive it with seeded mutations.
reticle_program(formats_test
  SOURCES
    array_test.cc file_builders.cc fits_test.cc formats_fuzzer.cc layer_table_test.cc
    mutation_test.cc npy_test.cc pgm_png_test.cc real_files_test.cc sample_table_test.cc
    signal_plot_test.cc signal_writer_test.cc stack_writer_test.cc text_matrix_test.cc tiff_test.cc
  LINK reticle::formats GTest::gmock GTest::gtest_main PNG::PNG TIFF::TIFF)
add_test(NAME formats_test COMMAND formats_test)
