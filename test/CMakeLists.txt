# Builds the C unit tests. test/run.py runs them, with the lit and pytest suites.
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(STATUS "cmocka was not found: the unit tests will not be built")
endif()

# cute_unit_test(name library...) builds name.c from the calling folder. The test may use the
# strings CUTE_SOURCE_DIR and CUTE_BUILD_DIR.
function(cute_unit_test name)
  if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    return()
  endif()
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE
    CUTE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CUTE_BUILD_DIR="${PROJECT_BINARY_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} ${CMOCKA_LIBRARY})
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  if(folder)
    add_subdirectory(${folder})
  endif()
endforeach()
