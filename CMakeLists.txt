cmake_minimum_required(VERSION 3.22)
project(Hookscope VERSION 0.1.0 LANGUAGES C CXX)

option(HOOKSCOPE_TESTS "Build the tests" ON)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(core)
add_subdirectory(ui)
add_subdirectory(app)
if(HOOKSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
