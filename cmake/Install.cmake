# What `cmake --install` installs and `cpack` packs: the components `client`, `c` and `programs`.

option(RETICLE_INSTALL "Make the install rules" ${PROJECT_IS_TOP_LEVEL})
if(NOT RETICLE_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/reticle)
set(proto_dir ${CMAKE_INSTALL_DATADIR}/reticle/proto)

install(TARGETS reticle_client reticle_core reticle_proto EXPORT reticle
        ARCHIVE COMPONENT client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/ core/include/ TYPE INCLUDE COMPONENT client)
install(FILES proto/reticle/v1/reticle.proto DESTINATION ${proto_dir}/reticle/v1 COMPONENT client)

install(EXPORT reticle NAMESPACE reticle:: FILE reticle-targets.cmake
        DESTINATION ${package_dir} COMPONENT client)
configure_package_config_file(cmake/reticle-config.cmake.in reticle-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS proto_dir)
# A program written against one release works with every later one.
write_basic_package_version_file(reticle-config-version.cmake COMPATIBILITY AnyNewerVersion)
set(package_files ${PROJECT_BINARY_DIR}/reticle-config.cmake
                  ${PROJECT_BINARY_DIR}/reticle-config-version.cmake)
install(FILES ${package_files} cmake/Findnghttp2.cmake DESTINATION ${package_dir} COMPONENT client)

if(NOT RETICLE_CLIENT_ONLY)
  include(client/c/Install.cmake)
  # They go on finding libraries that are not the system's. scripts/bundle makes a copy that moves.
  set_target_properties(reticled reticle PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS reticled reticle RUNTIME COMPONENT programs)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  include(CPack)
endif()
