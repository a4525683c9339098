# An object library, since nothing refers to the constants that add the targets.
hookscope_sources(sources targets)
add_library(fuzz_targets OBJECT target.cpp parts.cpp ${sources})
target_compile_options(fuzz_targets PRIVATE -O0)
target_link_libraries(fuzz_targets PUBLIC hookscope_engine hookscope_live nlohmann_json::nlohmann_json)
hookscope_precompile(fuzz_targets core)

add_executable(fuzz_tests finds_test.cpp)
target_compile_options(fuzz_tests PRIVATE -O0)
target_link_libraries(fuzz_tests PRIVATE fuzz_targets GTest::gtest_main)
gtest_discover_tests(fuzz_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 60)

if(HOOKSCOPE_FUZZING)
  hookscope_sources(sources program)
  add_executable(fuzzer ${sources})
  target_compile_options(fuzzer PRIVATE -O1 -fno-sanitize=undefined)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
