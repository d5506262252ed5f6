# A project with no C++ compiler, which finds an installed Reticle.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES C)

find_package(reticle REQUIRED COMPONENTS c)
add_executable(chopper ${EXAMPLES}/chopper.c)
target_link_libraries(chopper PRIVATE reticle::c m)
