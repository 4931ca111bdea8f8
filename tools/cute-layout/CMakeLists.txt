find_path(EDITLINE_INCLUDE_DIR editline/readline.h)
find_library(EDITLINE_LIBRARY edit)
if(NOT EDITLINE_INCLUDE_DIR OR NOT EDITLINE_LIBRARY)
  message(FATAL_ERROR "libedit was not found: install libedit-dev, or run scripts/setup")
endif()

add_library(cute_layout_session STATIC help.c pasted.c session.c)
target_link_libraries(cute_layout_session PUBLIC cute_frontend m)

add_executable(cute-layout main.c prompt.c)
target_include_directories(cute-layout SYSTEM PRIVATE ${EDITLINE_INCLUDE_DIR})
target_link_libraries(cute-layout PRIVATE cute_layout_session ${EDITLINE_LIBRARY})
