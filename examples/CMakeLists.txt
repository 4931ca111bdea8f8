add_executable(gemm_host gemm_host.c)
set_target_properties(gemm_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gemm_host PRIVATE cutert)
add_dependencies(gemm_host cutesim) # opened at run time
