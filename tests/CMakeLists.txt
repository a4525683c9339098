find_package(GTest REQUIRED)
find_package(Qt6 REQUIRED COMPONENTS Test)
include(GoogleTest)

# One program a folder. Tests run from the project's root, and find their files under tests/fixtures.
function(hookscope_tests name folder precompiled)
  hookscope_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE GTest::gmock ${ARGN})
  hookscope_precompile(${name}_tests ${precompiled})
  gtest_discover_tests(${name}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${name})
endfunction()

foreach(layer base tensor graph ops formats inputs hooks amp trace session engine live analysis handover)
  hookscope_tests(${layer} core/${layer} core_tests hookscope_${layer} GTest::gtest_main nlohmann_json::nlohmann_json)
endforeach()
hookscope_tests(ui ui ui_tests hookscope_ui Qt6::Test Qt6::Charts)
hookscope_tests(app app core_tests hookscope_base GTest::gtest_main)

add_subdirectory(fuzz)
add_subdirectory(sanitizers)

# These need PyTorch and Paddle, so ctest does not know them: tests/frameworks/test_live_window.py starts each.
add_executable(live_window_tests live_window/real_jobs_test.cpp ui/main.cpp ui/window_fixture.cpp)
target_compile_options(live_window_tests PRIVATE -O0)
target_link_libraries(live_window_tests PRIVATE GTest::gmock hookscope_ui Qt6::Test Qt6::Charts)

# tests/bench/speed starts it.
hookscope_sources(sources bench/window)
add_executable(window_bench ${sources})
target_compile_options(window_bench PRIVATE -O0)
target_link_libraries(window_bench PRIVATE hookscope_ui Qt6::Test)

target_compile_definitions(app_tests PRIVATE HOOKSCOPE_BINARY="$<TARGET_FILE:hookscope>")
add_dependencies(app_tests hookscope)
