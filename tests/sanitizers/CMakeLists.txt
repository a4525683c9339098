# Every build knows these sources, so that clang-tidy finds their flags.
foreach(name address_options thread_options qt_handovers)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
endforeach()
target_link_libraries(qt_handovers PRIVATE Qt6::Core)

# Nothing refers to these objects, so the linker would leave them out of an archive.
function(hookscope_link_with library objects)
  target_link_libraries(${library} INTERFACE $<TARGET_OBJECTS:${objects}>)
endfunction()

if(HOOKSCOPE_SANITIZER)
  hookscope_link_with(hookscope_base ${HOOKSCOPE_SANITIZER}_options)
endif()

if(HOOKSCOPE_SANITIZER STREQUAL "thread")
  if(Qt6_VERSION VERSION_GREATER_EQUAL 6.5)
    message(FATAL_ERROR "qt_handovers.cpp wraps functions of Qt 6.4, which Qt ${Qt6_VERSION} has replaced")
  endif()
  hookscope_link_with(hookscope_ui qt_handovers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS qt_handovers.cpp)
  file(READ qt_handovers.cpp source)
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wrapped "${source}")
  list(TRANSFORM wrapped REPLACE "^__wrap_" "LINKER:--wrap=")
  target_link_options(hookscope_ui INTERFACE ${wrapped})
endif()
