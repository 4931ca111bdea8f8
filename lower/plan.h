// What a view allows: how wide an access may be, and which guards it needs.
#ifndef CUTE_LOWER_PLAN_H
#define CUTE_LOWER_PLAN_H

#include "tile/ir.h"

// How the bounds of a view can cut a vector.
typedef enum {
    CUT_NEVER, // it is wholly in or wholly out
    CUT_TAIL,  // its first elements are in
    CUT_ANYHOW,
} Cut;

// Elements that are consecutive along a mode, and in memory, from a multiple of `width` on.
typedef struct {
    int mode, width;
    Sym is_aligned; // the same for the whole group; static, where the signature settles it
    Cut cut;
} Vector;

// False if such vectors are not consecutive in memory, or are never all aligned.
bool view_vector(Algebra *alg, const View *view, int mode, int width, Vector *vector);
// The longest vector that each thread of `spread` holds along `mode`, in at most 128 bits.
int spread_vector(const Spread *spread, int mode, Type type);
// The widest that both allow. Its width is 1 if there is none.
Vector widest_vector(Algebra *alg, const View *view, const Spread *spread);

// A lower bound on `margin` over the whole view; negative, if there is none.
Sym least_margin(Algebra *alg, const View *view, Sym margin);
// Writes `value` as `slope * variable + rest`, if it has that form.
bool split_linear(Algebra *alg, Sym value, Sym variable, int64_t *slope, Sym *rest);

// One thread's part in a transfer.
typedef struct {
    Algebra *alg;
    const Spread *spread;
    SymPoint origin; // of its value 0
    Sym takes_part;
} Share;

// A store leaves out the threads that repeat others.
Share share_of(Algebra *alg, const Group *group, const Spread *spread, bool stores);
SymPoint share_point(const Share *share, Point value);
// Whether this thread moves that element: it takes part, and the element is in the tile.
Sym share_guard(const Share *share, const SymPoint *point);
// The values, in order along the vector, of the one that starts at `value`. False if none does,
// or if it repeats an earlier one and `is_once` is set.
bool vector_values(const Spread *spread, Vector vector, int value, bool is_once, int *values);
// The condition that the element at `point` is in bounds.
Sym view_guard(Algebra *alg, const View *view, const SymPoint *point);
SymPoint point_along(Algebra *alg, SymPoint point, int mode, int64_t distance);

#endif
