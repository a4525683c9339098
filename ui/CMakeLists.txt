hookscope_sources(sources .)
add_library(hookscope_ui STATIC ${sources})
set_target_properties(hookscope_ui PROPERTIES AUTOMOC ON LINKER_LANGUAGE CXX)
target_link_libraries(hookscope_ui
  PUBLIC hookscope_handover hookscope_live Qt6::Widgets
  PRIVATE Qt6::Charts Qt6::Concurrent Qt6::Svg PkgConfig::Graphviz tomlplusplus::tomlplusplus)
hookscope_precompile(hookscope_ui ui)
set_source_files_properties(shell/launch.cpp PROPERTIES COMPILE_DEFINITIONS HOOKSCOPE_VERSION="${PROJECT_VERSION}")
