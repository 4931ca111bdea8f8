// The layout algebra's operations, on layouts and on tensors.
#include "frontend/evaluator.h"
#include "frontend/tensor.h"

// A shape or a layout; of a tensor, its layout; of a fragment, its shape.
static Tree subject(const Call *call) {
    Value value = call->arguments[0].value;
    if (value.kind == VALUE_FRAGMENT)
        return tile_shape_tree(call->ev->alg, value.fragment.spread->shape);
    return value.kind == VALUE_TENSOR ? value.tensor->layout : tree_argument(call, 0);
}

static Tree subject_mode(const Call *call) {
    Tree tree = subject(call);
    for (int i = 1; i < call->count; i++)
        tree = tree_mode(call->ev->alg, tree, static_argument(call, i));
    return tree;
}

static Value call_size(const Call *call) {
    return int_value(tree_size(call->ev->alg, subject_mode(call)));
}

static Value call_rank(const Call *call) {
    return static_value(tree_rank(subject_mode(call)));
}

static Value call_shape(const Call *call) {
    return tree_value(call->ev, tree_shape(subject_mode(call)));
}

static Value call_layout(const Call *call) {
    layout_argument(call, 0);
    return tree_value(call->ev, subject_mode(call));
}

static Value call_ceil_div(const Call *call) {
    Sym dividend = int_argument(call, 0);
    return int_value(sym_ceil_div(call->ev->alg, dividend, int_argument(call, 1)));
}

static Value call_make_layout(const Call *call) {
    return tree_value(call->ev, make_layout(call->ev->alg, tree_argument(call, 0)));
}

static Value tile(const Call *call, Tiling tiling, Tree tiler) {
    Value value = call->arguments[0].value;
    if (value.kind == VALUE_TENSOR)
        return tensor_value(tensor_tile(call->ev, value.tensor, tiling, tiler));
    return tree_value(call->ev, tiling(call->ev->alg, tree_argument(call, 0), tiler));
}

static const Tiling tilings[] = {composition, logical_divide, zipped_divide, tiled_divide,
                                 flat_divide};

static Value call_tiling(const Call *call) {
    return tile(call, tilings[call->builtin->variant], tree_argument(call, 1));
}

// `coordinate`, with `_` for each mode of `tree` that it leaves out.
static Tree padded(Algebra *alg, Tree coordinate, Tree tree) {
    Tree shape = tree_shape(tree);
    if (shape->kind != TREE_TUPLE || (coordinate && coordinate->kind != TREE_TUPLE))
        return coordinate ? coordinate : tree_underscore();
    int given = coordinate ? coordinate->tuple.count : 0;
    if (given >= shape->tuple.count)
        return coordinate;
    Tree *items = NEW_ARRAY(algebra_context(alg), Tree, shape->tuple.count);
    for (int i = 0; i < shape->tuple.count; i++)
        items[i] = i < given ? coordinate->tuple.items[i] : tree_underscore();
    return tree_tuple(alg, shape->tuple.count, items);
}

static Value slice(Evaluator *ev, Value whole, Tree first, Tree second) {
    Value coordinate = tree_value(ev, tree_pair(ev->alg, first, second));
    return call_with(ev, whole, 1, &coordinate);
}

static Value call_local_tile(const Call *call) {
    Evaluator *ev = call->ev;
    Tree tiler = tree_argument(call, 1);
    Value tiles = tile(call, zipped_divide, tiler);
    Tree layout = as_layout(ev, tiles);
    Tree whole = tiler->kind == TREE_TUPLE ? padded(ev->alg, NULL, tree_mode(ev->alg, layout, 0))
                                           : tree_underscore();
    return slice(ev, tiles, whole,
                 padded(ev->alg, tree_argument(call, 2), tree_mode(ev->alg, layout, 1)));
}

static Value call_local_partition(const Call *call) {
    Evaluator *ev = call->ev;
    Algebra *alg = ev->alg;
    Tree threads = layout_argument(call, 1);
    Tree sizes = tile_shape_tree(alg, tile_shape_of(alg, threads));
    Value tiles =
        tile(call, zipped_divide, tree_rank(sizes) == 1 ? tree_mode(alg, sizes, 0) : sizes);
    Tree position = layout_apply(alg, left_inverse(alg, threads), tree_argument(call, 2));
    return slice(ev, tiles, position, padded(alg, NULL, tree_mode(alg, as_layout(ev, tiles), 1)));
}

typedef struct {
    int count;
    int64_t *modes;
} Selection;

static Tree select_modes(Algebra *alg, Tree tree, const void *data) {
    const Selection *selection = data;
    return tree_select(alg, tree, selection->count, selection->modes);
}

static Value call_select(const Call *call) {
    Evaluator *ev = call->ev;
    Selection selection = {call->count - 1, NEW_ARRAY(ev->ctx, int64_t, call->count)};
    for (int i = 1; i < call->count; i++)
        selection.modes[i - 1] = static_argument(call, i);
    Value value = call->arguments[0].value;
    if (value.kind == VALUE_TENSOR)
        return tensor_value(tensor_rearrange(ev, value.tensor, select_modes, &selection));
    return tree_value(ev, select_modes(ev->alg, tree_argument(call, 0), &selection));
}

static Value call_recast(const Call *call) {
    const Tensor *tensor = tensor_argument(call, 0);
    return tensor_value(tensor_recast(call->ev, tensor, type_argument(call, 1)));
}

const Builtin layout_builtins[] = {
    {"size", "x, ...", call_size, .help = "How many coordinates it has, or one of its modes."},
    {"rank", "x, ...", call_rank, .help = "How many modes it has."},
    {"shape", "x, ...", call_shape, .help = "Its shape."},
    {"layout", "tensor, ...", call_layout, .help = "A tensor's layout."},
    {"ceil_div", "a, b", call_ceil_div, .help = "a / b, rounded up."},
    {"make_layout", "shape", call_make_layout, .help = "The compact layout of a shape."},
    {"composition", "a, b", call_tiling, "a(b(c)).", .variant = 0},
    {"logical_divide", "x, tiler", call_tiling, "(tile, rest), mode by mode.", .variant = 1},
    {"zipped_divide", "x, tiler", call_tiling, "((tiles), (rests)).", .variant = 2},
    {"tiled_divide", "x, tiler", call_tiling, "((tiles), rests...).", .variant = 3},
    {"flat_divide", "x, tiler", call_tiling, "(tiles..., rests...).", .variant = 4},
    {"local_tile", "x, tiler, coordinate", call_local_tile, .help = "One tile."},
    {"local_partition", "x, threads, index", call_local_partition,
     .help = "One thread's element of every tile."},
    {"select", "x, ...", call_select, .help = "These modes, in this order."},
    {"recast", "tensor, type", call_recast, .help = "The same memory, as another type."},
    {0},
};
