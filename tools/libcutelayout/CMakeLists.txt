add_library(cutelayout SHARED evaluate.c)
set_target_properties(cutelayout PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(cutelayout PRIVATE cute_frontend)
