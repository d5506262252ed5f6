# libreticle.so, which is the target reticle::c.
add_library(reticle_c SHARED adjoint.cc boundary.cc clients.cc image_format.cc info.cc on_gpu.cc
                             samples.cc scene_source.cc sessions.cc sets.cc stacks.cc
                             transposed_scene.cc)
add_library(reticle::c ALIAS reticle_c)
target_include_directories(reticle_c PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>)
target_link_libraries(reticle_c PRIVATE reticle::embedded)
# It is never unloaded, since its own threads and CUDA's may outlive the last handle.
target_link_options(reticle_c PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT RETICLE_SANITIZERS)  # Their runtime may be left to the program.
  target_link_options(reticle_c PRIVATE LINKER:--no-undefined)
endif()
# Later releases only add to the header, so the soname stays.
set_target_properties(reticle_c PROPERTIES OUTPUT_NAME reticle EXPORT_NAME c SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      INSTALL_RPATH_USE_LINK_PATH ON)
reticle_private_libraries(reticle_c reticle)
