reticle_find(Python python3-dev python 3.10 COMPONENTS Interpreter Development.SABIModule)

Python_add_library(_native MODULE USE_SABI 3.10 WITH_SOABI
                   clients.cc describe.cc frames.cc gpu_arrays.cc module.cc native_call.cc python.cc
                   recipes.cc sessions.cc sets.cc sparse_sets.cc)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_native PRIVATE reticle::embedded)
target_link_options(_native PRIVATE LINKER:--strip-all
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# With the system's libraries it goes on using them, unless `make wheel` copies them in.
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
reticle_private_libraries(_native _reticle)

install(TARGETS _native LIBRARY DESTINATION reticle)
get_target_property(private _native RETICLE_PRIVATE)
if(private)
  install(DIRECTORY ${private} DESTINATION reticle FILES_MATCHING PATTERN lib_reticle-*)
endif()
