cmake_minimum_required(VERSION 3.22)
project(Hookscope VERSION 0.1.0 DESCRIPTION "A debugger for neural networks" LANGUAGES C CXX)

option(HOOKSCOPE_TESTS "Build the tests" ON)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)

add_subdirectory(core)
add_subdirectory(ui)
add_subdirectory(app)
include(cmake/Install.cmake)
if(HOOKSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
