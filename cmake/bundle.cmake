# Run while the wheel is installed: copies in the shared libraries that `programs` need, but for
# those that every Linux has.
set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
foreach(library ${libraries})
  get_filename_component(soname ${library} NAME)
  file(REAL_PATH ${library} file)
  file(INSTALL DESTINATION ${CMAKE_INSTALL_PREFIX}/cutec/lib TYPE PROGRAM RENAME ${soname} FILES ${file})
endforeach()
