# The component `c`: the C library, and the Fortran and MATLAB sources that go with it.

set(languages_dir ${CMAKE_INSTALL_DATADIR}/reticle)

# Its targets are apart from the C++ client's, whose package needs the libraries that built it.
install(TARGETS reticle_c EXPORT reticle-c LIBRARY COMPONENT c
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT reticle-c NAMESPACE reticle:: FILE reticle-c-targets.cmake
        DESTINATION ${package_dir} COMPONENT c)
install(FILES ${package_files} DESTINATION ${package_dir} COMPONENT c)
install(FILES client/include/reticle/c.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/reticle COMPONENT c)
get_target_property(private reticle_c RETICLE_PRIVATE)
if(private)
  install(DIRECTORY ${private} TYPE LIB COMPONENT c FILES_MATCHING PATTERN libreticle-*)
endif()

# These two files find the rest from where they lie, so the installation can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH pc_to_data ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_DATADIR})
set(matlab_dir ${CMAKE_INSTALL_FULL_DATADIR}/reticle/matlab)
file(RELATIVE_PATH matlab_to_libdir ${matlab_dir} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH matlab_to_includedir ${matlab_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(client/c/reticle.pc.in reticle.pc @ONLY)
configure_file(client/matlab/reticle_build.m reticle_build.m @ONLY)

install(FILES ${PROJECT_BINARY_DIR}/reticle.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT c)
install(DIRECTORY client/fortran client/matlab DESTINATION ${languages_dir} COMPONENT c
        PATTERN reticle_build.m EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/reticle_build.m DESTINATION ${languages_dir}/matlab COMPONENT c)
