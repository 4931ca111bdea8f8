cute_unit_test(element_test cute_tile)
cute_unit_test(spread_test cute_tile)
