// Gathers: tensors indexed by fragments or tiles of integers. Each function that takes a tensor
// also takes an ordinary one.
#ifndef CUTE_FRONTEND_GATHER_H
#define CUTE_FRONTEND_GATHER_H

#include "frontend/value.h"

// Whether a coordinate holds a fragment or a tensor, at any depth.
bool has_tile_of_indices(Value coordinate);
const Tensor *gather_new(Evaluator *ev, const Tensor *source, Value coordinate);
// The spread that a gather's fragments of indices impose, or NULL if it has none.
const Spread *gather_spread(Evaluator *ev, const Tensor *gather);

// A fill of NULL is zero.
const Reg *load_tile(Evaluator *ev, const Tensor *tile, const Spread *spread, const Reg *fill);
void store_tile(Evaluator *ev, const Reg *values, const Spread *spread, const Tensor *tile,
                bool adds);
void copy_tile_async(Evaluator *ev, const Tensor *source, const Tensor *destination,
                     const Spread *spread);

#endif
