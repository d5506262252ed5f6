reticle_find(Python python3-dev python 3.10 COMPONENTS Interpreter Development.SABIModule)

Python_add_library(_engine MODULE USE_SABI 3.10 WITH_SOABI
                   describe.cc module.cc parse.cc python.cc)
target_compile_definitions(_engine PRIVATE PY_SSIZE_T_CLEAN)
target_include_directories(_engine PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_engine PRIVATE reticle::backends reticle::engine)
# With the C++ runtime inside, the wheel runs on hosts whose own is older than the compiler's.
target_link_options(_engine PRIVATE -static-libstdc++
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# `pip install .` goes on using the libraries that it was built with. `make wheel` copies them in.
set_target_properties(_engine PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _engine LIBRARY DESTINATION reticle)
