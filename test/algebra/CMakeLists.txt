foreach(name sym_test sym_property_test layout_property_test symbolic_property_test
  analysis_property_test)
  cute_unit_test(${name} cute_algebra)
endforeach()
