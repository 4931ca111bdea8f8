// Random layouts, and their offsets by the plainest possible evaluation, for the property tests.
#ifndef CUTE_TEST_ALGEBRA_RANDOM_LAYOUT_H
#define CUTE_TEST_ALGEBRA_RANDOM_LAYOUT_H

#include "test/algebra/fixture.h"

#include <inttypes.h>

enum { MOST_LEAVES = 64 };

#define SHOW(tree) tree_string(alg, tree)

static inline Tree integer(int64_t value) {
    return tree_static(alg, value);
}
static inline int64_t size_of(Tree tree) {
    return tree_size(alg, tree).constant;
}

static inline int list_leaves(Tree tree, Tree *leaves, int count) {
    if (tree->kind != TREE_TUPLE)
        leaves[count++] = tree;
    for (int i = 0; tree->kind == TREE_TUPLE && i < tree->tuple.count; i++)
        count = list_leaves(tree->tuple.items[i], leaves, count);
    return count;
}

// A coordinate stride counts as a number with 20 bits for each axis.
static inline int64_t as_number(Tree stride) {
    if (!stride || stride->kind == TREE_INTEGER)
        return stride ? stride->integer.constant : 0;
    return as_number(stride->basis.scale) * ((int64_t)1 << 20 * stride->basis.axis) +
           as_number(stride->basis.next);
}

static inline int64_t xor_multiple(int64_t count, int64_t bits) {
    int64_t product = 0;
    for (int bit = 0; count >> bit; bit++)
        product ^= (count >> bit & 1) * (bits << bit);
    return product;
}

static inline int64_t at(Tree function, int64_t index) {
    if (function->kind == TREE_SWIZZLE) {
        const int shift = function->swizzle.shift;
        const uint64_t mask = swizzle_mask(function->swizzle.bits, function->swizzle.base, shift);
        return index ^ (int64_t)shift_down((uint64_t)index & mask, shift);
    }
    if (function->kind == TREE_COMPOSED) {
        Tree offset = function->composed.offset;
        const int64_t inner = at(function->composed.inner, index);
        return at(function->composed.outer, offset->kind == TREE_F2 ? inner ^ (int64_t)offset->f2
                                                                    : inner + as_number(offset));
    }
    Tree extents[MOST_LEAVES];
    Tree strides[MOST_LEAVES];
    const int count = list_leaves(function->layout.shape, extents, 0);
    if (list_leaves(function->layout.stride, strides, 0) != count)
        fail(&context, "%s is not congruent", SHOW(function));
    int64_t sum = 0;
    for (int i = 0; i < count; i++) {
        const int64_t extent = extents[i]->integer.constant;
        const int64_t digit = i + 1 < count ? floor_mod(index, extent) : index;
        index = floor_div(index, extent);
        if (strides[i]->kind == TREE_F2)
            sum ^= xor_multiple(digit, (int64_t)strides[i]->f2);
        else
            sum += digit * as_number(strides[i]);
    }
    return sum;
}

static inline void require_same_function(Tree a, Tree b) {
    REQUIRE(size_of(a) == size_of(b), "%s and %s differ in size", SHOW(a), SHOW(b));
    for (int64_t i = 0; i < size_of(a); i++)
        REQUIRE(at(a, i) == at(b, i), "%s and %s differ at %" PRId64, SHOW(a), SHOW(b), i);
}

static inline Tree nest_at_random(Tree flat) {
    if (tree_rank(flat) == 1 && pick(0, 1))
        return tree_mode(alg, flat, 0);
    while (pick(0, 3) == 0) {
        const int64_t begin = pick(0, tree_rank(flat) - 1);
        flat = tree_group(alg, flat, begin, pick(begin + 1, tree_rank(flat)));
    }
    return flat;
}

typedef enum { COMPACT, PADDED, AWKWARD, SIGNED, BINARY, XOR, AXES } Style;

static inline Tree random_stride(Style style, int64_t compact) {
    switch (style) {
    case AWKWARD: return integer(pick(0, 1) ? compact : pick(0, 13));
    case SIGNED: return integer(pick(0, 1) ? compact : pick(-6, 12));
    case XOR: return tree_f2(alg, (uint64_t)(compact | (pick(0, 2) ? 0 : pick(0, compact * 2))));
    case AXES: return tree_basis(alg, integer(pick(0, 1) ? 1 : compact), pick(0, 2));
    default: return integer(compact);
    }
}

static inline Tree random_layout(Style style, int most_leaves) {
    static const int64_t usual[] = {1, 2, 2, 2, 3, 3, 4, 4, 5, 6};
    const int count = (int)pick(1, most_leaves);
    Tree extents[MOST_LEAVES] = {0};
    Tree strides[MOST_LEAVES] = {0};
    int64_t step = 1;
    for (int placed = 0; placed < count;) {
        const int64_t i = pick(0, count - 1);
        if (extents[i])
            continue;
        const int64_t extent = style == BINARY || style == XOR ? 1 << pick(0, 3) : PICK_FROM(usual);
        if (style == PADDED && pick(0, 1))
            step = pick(0, 2) ? step * pick(2, 3) : step + pick(1, 3);
        extents[i] = integer(extent);
        strides[i] = style == PADDED && pick(0, 7) == 0 ? integer(0) : random_stride(style, step);
        step *= extent;
        placed++;
    }
    return nest_at_random(
        layout_new(alg, tree_tuple(alg, count, extents), tree_tuple(alg, count, strides)));
}

static inline Tree random_swizzle(void) {
    const int64_t bits = pick(1, 2);
    return tree_swizzle(alg, bits, pick(0, 2), pick(bits, 3) * (pick(0, 3) ? 1 : -1));
}

// One or two swizzles or layouts outside `layout`, with offsets if asked.
static inline Tree randomly_wrapped(Tree layout, bool has_offsets) {
    do
        layout = layout_composed(alg, pick(0, 4) ? random_swizzle() : random_layout(BINARY, 3),
                                 integer(has_offsets ? pick(0, 1) * pick(0, 9) : 0), layout);
    while (pick(0, 3) == 0);
    return layout;
}

typedef struct {
    Tree (*unary)(Algebra *, Tree);
    Tree (*binary)(Algebra *, Tree, Tree);
    Tree a, b, result;
} Trial;

static inline void run_trial(void *data) {
    Trial *trial = data;
    trial->result =
        trial->unary ? trial->unary(alg, trial->a) : trial->binary(alg, trial->a, trial->b);
}

// Each gives NULL for a refusal.
static inline Tree try_unary(Tree (*operation)(Algebra *, Tree), Tree a) {
    Trial trial = {.unary = operation, .a = a};
    return attempt(&context, run_trial, &trial) ? trial.result : NULL;
}
static inline Tree try_binary(Tree (*operation)(Algebra *, Tree, Tree), Tree a, Tree b) {
    Trial trial = {.binary = operation, .a = a, .b = b};
    return attempt(&context, run_trial, &trial) ? trial.result : NULL;
}

#endif
