// Tuples, layouts and the operations of the layout algebra, on immutable values.
//
// Everything that the algebra takes or gives is a Tree: a shape, a stride, a coordinate, a layout,
// a tiler. Each operation is exact, or fails through the context with the reason.
#ifndef CUTE_ALGEBRA_LAYOUT_H
#define CUTE_ALGEBRA_LAYOUT_H

#include "algebra/sym.h"

typedef enum {
    TREE_INTEGER,
    TREE_TUPLE,
    TREE_UNDERSCORE,
    TREE_BASIS, // `scale@axis`, a coordinate stride; the scale is an integer or another basis
    TREE_F2,    // `F5`
    TREE_LAYOUT,
    TREE_SWIZZLE,
    TREE_COMPOSED, // outer(offset + inner(coordinate))
} TreeKind;

typedef const struct TreeNode *Tree;

struct TreeNode {
    TreeKind kind;
    union {
        Sym integer;
        struct {
            int count;
            const Tree *items;
        } tuple;
        struct {
            Tree scale;
            int axis;
        } basis;
        uint64_t f2;
        struct {
            Tree shape, stride;
        } layout;
        struct {
            int bits, base, shift;
        } swizzle;
        struct {
            Tree outer, offset, inner;
        } composed;
    };
};

// Constructors. Each checks its arguments and copies any array.
Tree tree_integer(Algebra *alg, Sym value);
Tree tree_static(Algebra *alg, int64_t value);
Tree tree_tuple(Algebra *alg, int count, const Tree *items);
Tree tree_pair(Algebra *alg, Tree first, Tree second);
Tree tree_underscore(void);
Tree tree_basis(Algebra *alg, Tree scale, int64_t axis);
Tree tree_f2(Algebra *alg, uint64_t bits);
Tree tree_swizzle(Algebra *alg, int64_t bits, int64_t base, int64_t shift);
Tree layout_new(Algebra *alg, Tree shape, Tree stride); // an extent may be 0, never negative
Tree layout_composed(Algebra *alg, Tree outer, Tree offset, Tree inner); // never collapses

bool tree_same(Tree a, Tree b);
bool tree_is_static(Tree tree);
bool tree_is_layout(Tree tree); // plain or composed
// As CuTe prints it, and so that it parses back.
void tree_print(Text *text, Tree tree);
const char *tree_string(Algebra *alg, Tree tree);

// Queries on a tuple, or on a plain or composed layout.
int tree_rank(Tree tree);
Tree tree_mode(Algebra *alg, Tree tree, int64_t index); // mode 0 of a leaf is the leaf
Tree tree_shape(Tree tree);                             // a shape is its own shape
Sym tree_size(Algebra *alg, Tree tree);
Tree tree_flatten(Algebra *alg, Tree tree);
Tree tree_select(Algebra *alg, Tree tree, int count, const int64_t *modes);
Tree tree_group(Algebra *alg, Tree tree, int64_t begin, int64_t end);
bool tree_congruent(Tree a, Tree b);
Sym layout_cosize(Algebra *alg, Tree layout);

Tree make_layout(Algebra *alg, Tree shape); // compact, leftmost mode fastest
Tree make_layout_of_modes(Algebra *alg, int count, const Tree *layouts);
Tree make_ordered_layout(Algebra *alg, Tree shape, Tree order);
Tree make_identity_layout(Algebra *alg, Tree shape);

// The natural coordinate of `coordinate` in `shape`. Past the end, the last mode takes the excess.
Tree idx2crd(Algebra *alg, Tree coordinate, Tree shape);
// An integer, or a tuple for coordinate strides. `function` may also be a swizzle.
Tree layout_apply(Algebra *alg, Tree function, Tree coordinate);
bool has_underscore(Tree coordinate);
// Keeps the modes at `_`. A composed layout keeps its offset inside, and `*offset` is then 0.
Tree slice_and_offset(Algebra *alg, Tree layout, Tree coordinate, Tree *offset);

Tree coalesce(Algebra *alg, Tree layout, Tree profile); // the profile may be NULL
Tree composition(Algebra *alg, Tree outer, Tree tiler);
Tree complement(Algebra *alg, Tree layout, Tree size); // the size may be NULL
Tree right_inverse(Algebra *alg, Tree layout);
Tree left_inverse(Algebra *alg, Tree layout);
Tree upcast(Algebra *alg, Tree layout, int64_t factor);
Tree downcast(Algebra *alg, Tree layout, int64_t factor);

Tree logical_divide(Algebra *alg, Tree layout, Tree tiler);
Tree zipped_divide(Algebra *alg, Tree layout, Tree tiler);
Tree tiled_divide(Algebra *alg, Tree layout, Tree tiler);
Tree flat_divide(Algebra *alg, Tree layout, Tree tiler);
Tree logical_product(Algebra *alg, Tree layout, Tree tiler);
Tree zipped_product(Algebra *alg, Tree layout, Tree tiler);
Tree tiled_product(Algebra *alg, Tree layout, Tree tiler);
Tree flat_product(Algebra *alg, Tree layout, Tree tiler);
Tree blocked_product(Algebra *alg, Tree block, Tree layout);
Tree raked_product(Algebra *alg, Tree block, Tree layout);
Tree tile_to_shape(Algebra *alg, Tree block, Tree shape, Tree order); // the order may be NULL

#endif
