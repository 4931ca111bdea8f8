add_library(cute_algebra STATIC
  polynomial.c sym_bits.c sym_compare.c sym_divide.c sym_estimate.c sym_print.c sym_prove.c)
target_link_libraries(cute_algebra PUBLIC cute_support)
