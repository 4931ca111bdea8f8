// Matches fragments to layouts, and moves them to and from memory.
#include "frontend/fragment.h"

#include "frontend/evaluator.h"
#include "frontend/number.h"
#include "frontend/tensor.h"

Value fragment_value(Evaluator *ev, const Reg *values, const Spread *spread) {
    spread_values(ev->ctx, spread);
    return (Value){VALUE_FRAGMENT, .fragment = {values, spread, current_group(ev)}};
}

const Spread *group_spread(Evaluator *ev, TileShape shape, Tree tv) {
    Spread spread = spread_from_layout(ev->alg, shape, tv);
    if (digits_count(spread.threads) > current_group(ev)->size)
        fail(ev->ctx, "the thread-value layout %s needs %d threads, and the group has %d",
             tree_string(ev->alg, tv), (int)digits_count(spread.threads), current_group(ev)->size);
    return CLONE(ev->ctx, Spread, &spread);
}

MatrixAtoms matrix_atoms(Evaluator *ev, const View *view, bool stores) {
    MatrixAtoms atoms = {0};
    if (view->place.memory->space != SPACE_SHARED)
        return atoms;
    Value type = type_value(view->place.type);
    Value list = call_library(ev, "sm75", stores ? "_matrix_stores" : "_matrix_loads", 1, &type);
    for (int i = 0; list.kind == VALUE_TUPLE && i < list.tuple.count; i++)
        PUSH(ev->ctx, atoms, list.tuple.items[i].atom->matrix);
    return atoms;
}

const Reg *load_view(Evaluator *ev, const View *view, const Spread *spread, const Reg *fill) {
    Builder *b = builder(ev);
    Type type = view->place.type;
    if (!fill)
        fill = constant_new(ev->ctx, type, 0);
    Op op = {OP_LOAD, .result = reg_new(b, type, spread_values(ev->ctx, spread)),
             .group = current_group(ev),
             .copy = {view, NULL, spread, .matrix_atoms = matrix_atoms(ev, view, false)}};
    return build_value(b, op, 1, &fill);
}

void store_view(Evaluator *ev, const Reg *values, const Spread *spread, const View *view,
                bool adds) {
    Op op = {OP_STORE, .group = current_group(ev),
             .copy = {NULL, view, spread, matrix_atoms(ev, view, true), .adds = adds}};
    build_value(builder(ev), op, 1, &values);
}

void check_same_shape(Evaluator *ev, TileShape source, TileShape destination) {
    if (!tile_shape_same(source, destination))
        fail(ev->ctx, "the source has shape %s, but the destination has %s",
             tile_shape_string(ev->alg, source), tile_shape_string(ev->alg, destination));
}

void check_same_type(Evaluator *ev, Type source, Type destination) {
    if (source != destination)
        fail(ev->ctx,
             "the source holds %s, but the destination holds %s\n"
             "convert on the way: copy(%s(load(source)), destination)",
             source->name, destination->name, destination->name);
}

static void check_broadcast(Evaluator *ev, TileShape shape, TileShape wanted) {
    bool fits = shape.rank == wanted.rank;
    for (int mode = 0; mode < shape.rank && fits; mode++)
        fits = shape.extents[mode] == wanted.extents[mode] || shape.extents[mode] == 1;
    if (!fits)
        fail(ev->ctx, "the shapes %s and %s do not match\nonly a mode of size 1 broadcasts",
             tile_shape_string(ev->alg, shape), tile_shape_string(ev->alg, wanted));
}

const Spread *broadcast_spread(Evaluator *ev, TileShape shape, const Spread *spread) {
    check_broadcast(ev, shape, spread->shape);
    Spread *part = CLONE(ev->ctx, Spread, spread);
    for (int mode = 0; mode < shape.rank; mode++)
        if (shape.extents[mode] != spread->shape.extents[mode])
            *part = spread_collapse(ev->ctx, part, mode);
    return part;
}

static Fragment load_like(Evaluator *ev, const Tensor *tensor, const Spread *wanted) {
    const View *view = tensor_view(ev, tensor);
    const Spread *spread = broadcast_spread(ev, view->shape, wanted);
    return (Fragment){load_view(ev, view, spread, NULL), spread, current_group(ev)};
}

Value fragment_like(Evaluator *ev, Value value, const Spread *spread) {
    Fragment held =
        value.kind == VALUE_TENSOR ? load_like(ev, value.tensor, spread) : as_fragment(ev, value);
    check_broadcast(ev, held.spread->shape, spread->shape);
    if (held.spread == spread || !held.values->id)
        return fragment_value(ev, held.values, spread);
    const int *sources = spread_match(ev->ctx, held.spread, spread);
    if (!sources)
        fail(ev->ctx,
             "the threads do not hold the elements that they need\n"
             "they hold the tile %s as %s\nthey need the tile %s as %s\n"
             "load it with 'like = fragment', or move it between threads with relayout",
             tile_shape_string(ev->alg, held.spread->shape), spread_string(ev->alg, held.spread),
             tile_shape_string(ev->alg, spread->shape), spread_string(ev->alg, spread));
    int count = spread_values(ev->ctx, spread);
    return fragment_value(ev, build_pick_from(builder(ev), held.values, count, sources), spread);
}

const Spread *common_spread(Evaluator *ev, int count, const Value *operands) {
    const Spread *largest = NULL;
    bool has_tensor = false;
    for (int i = 0; i < count; i++) {
        has_tensor |= operands[i].kind == VALUE_TENSOR;
        const Spread *spread =
            operands[i].kind == VALUE_FRAGMENT ? as_fragment(ev, operands[i]).spread : NULL;
        if (spread && (!largest || tile_size(spread->shape) > tile_size(largest->shape)))
            largest = spread;
    }
    if (has_tensor && !largest)
        fail(ev->ctx, "arithmetic works on numbers and fragments, and a tensor is memory\n"
                      "read an element with t(i), or the whole tile with load(t)");
    return largest;
}

const Reg *operand_values(Evaluator *ev, Value operand, Type type, const Spread *spread) {
    return coerce(ev, is_scalar(operand) ? operand : fragment_like(ev, operand, spread), type);
}

Value elementwise_result(Evaluator *ev, const Reg *values, const Spread *spread) {
    return spread ? fragment_value(ev, values, spread) : scalar_value(ev, values);
}
