# reticle_private_libraries(TARGET FOLDER) is for a shared library that other programs load.
#
# The system's libraries are those that any host program has too. The release toolchain's are not,
# so with it TARGET takes private copies of them, in FOLDER beside itself: see scripts/isolate. Each
# target needs a different FOLDER. Its property RETICLE_PRIVATE is then that folder's path.
function(reticle_private_libraries target folder)
  if(NOT DEFINED ENV{RETICLE_CONDA_TOOLCHAIN})
    return()
  endif()
  set(private ${PROJECT_BINARY_DIR}/lib/${folder})
  set(isolate ${PROJECT_SOURCE_DIR}/scripts/isolate)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON RETICLE_PRIVATE ${private}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${isolate})
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${isolate} library ${private} $<TARGET_FILE:${target}>)
endfunction()
