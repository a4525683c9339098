hookscope_sources(sources commands)
add_library(hookscope_commands STATIC ${sources})
target_link_libraries(hookscope_commands PUBLIC hookscope_handover hookscope_live PRIVATE nlohmann_json::nlohmann_json)
hookscope_precompile(hookscope_commands core)

add_executable(hookscope main.cpp)
target_link_libraries(hookscope PRIVATE hookscope_commands hookscope_ui CLI11::CLI11)
target_compile_definitions(hookscope PRIVATE HOOKSCOPE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
