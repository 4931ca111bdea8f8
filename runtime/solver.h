// Chooses values for run-time names that nothing fixes, such as the stride of a single row.
#ifndef CUTE_RUNTIME_SOLVER_H
#define CUTE_RUNTIME_SOLVER_H

#include "runtime/formula.h"

// Raises the `loose` names from their present values until every requirement that mentions one
// holds. With `match_layouts`, the arguments' extents and strides must also equal the signature's.
// Returns false if it finds no such values.
bool solve_names(Bindings *bindings, NameSet loose, bool match_layouts);

#endif
