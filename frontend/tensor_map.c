// A map's dimensions are the leaves of the kernel's parameter, so that the launcher knows their
// strides. The tile must run along two of them, and each of its bounds must become an extent or
// hold for the whole tile.
#include "frontend/tensor_map.h"

#include "frontend/evaluator.h"
#include "frontend/shared.h"
#include "frontend/tensor.h"
#include "tile/strips.h"

#include <inttypes.h>

enum { MAP_LIMIT = 16, BOX_ALIGNMENT = 128 };

// A leaf of the parameter.
typedef struct {
    Sym extent, stride;
    Sym coordinate; // a function of the view's axes
    int mode;       // of the view, that runs along it; or -1
} Dimension;

typedef struct {
    Evaluator *ev;
    const View *view;
    LIST(Dimension) dimensions;
    Tma *tma;
} Mapping;

static Sym at_origin(const Mapping *d, Sym function) {
    return view_at(d->ev->alg, d->view, function, &(SymPoint){{{0}}});
}

static _Noreturn void refuse_shape(const Mapping *d) {
    fail(d->ev->ctx,
         "TMA cannot reach this view of '%s'\neach mode of the tile must step by 1 along "
         "one dimension of the parameter, but the offset is %s",
         d->view->place.memory->name, sym_string(d->ev->alg, d->view->place.offset));
}

static void find_dimensions(Mapping *d, const Tensor *global) {
    Algebra *alg = d->ev->alg;
    const View *view = d->view;
    Tree coordinate = view_coordinate(d->ev, view);
    Tree layout = tensor_root(d->ev, global, &coordinate)->layout;
    Tree coordinates = tree_flatten(alg, idx2crd(alg, coordinate, tree_shape(layout)));
    layout = tree_flatten(alg, layout);
    Sym offset = sym_static(0);
    for (int i = 0; i < tree_rank(layout); i++) {
        Tree leaf = tree_mode(alg, layout, i);
        Dimension dimension = {leaf->layout.shape->integer, leaf->layout.stride->integer,
                               tree_mode(alg, coordinates, i)->integer, -1};
        Sym motion = sym_sub(alg, dimension.coordinate, at_origin(d, dimension.coordinate));
        for (int mode = 0; mode < view->shape.rank; mode++)
            if (sym_same(motion, view->axes.at[mode]))
                dimension.mode = mode;
        if (dimension.mode < 0 && !sym_is(motion, 0))
            refuse_shape(d);
        offset = sym_add(alg, offset, sym_mul(alg, motion, dimension.stride));
        if (dimension.mode >= 0 || !sym_is(dimension.extent, 1))
            PUSH(d->ev->ctx, d->dimensions, dimension);
    }
    if (view->place.type->bits != view->place.memory->type->bits ||
        !sym_same(offset, sym_sub(alg, view->place.offset, at_origin(d, view->place.offset))))
        refuse_shape(d);
}

// Moves the dimension that `mode` runs along to `position`.
static void put_first(Mapping *d, int mode, int position) {
    int found = -1;
    for (int i = 0; i < d->dimensions.count; i++) {
        if (d->dimensions.items[i].mode == mode && found >= 0)
            refuse_shape(d);
        if (d->dimensions.items[i].mode == mode)
            found = i;
    }
    if (found < 0)
        refuse_shape(d);
    Dimension moved = d->dimensions.items[found];
    d->dimensions.items[found] = d->dimensions.items[position];
    d->dimensions.items[position] = moved;
}

static bool becomes_extent(Mapping *d, Sym margin) {
    Algebra *alg = d->ev->alg;
    for (int i = 0; i < d->dimensions.count; i++) {
        Dimension *dimension = &d->dimensions.items[i];
        if (sym_same(margin, dimension->coordinate))
            return true;
        Sym extent = sym_add(alg, sym_add(alg, margin, dimension->coordinate), sym_static(1));
        if (dimension->coordinate.rest && !sym_any_variable(extent, is_unknown_at_launch, NULL)) {
            if (!sym_same(extent, dimension->extent))
                dimension->extent = sym_min(alg, dimension->extent, extent);
            return true;
        }
    }
    return false;
}

static void require_reach(Mapping *d, Sym condition) {
    d->tma->is_reached = sym_and(d->ev->alg, d->tma->is_reached, condition);
}

static void apply_bounds(Mapping *d) {
    Algebra *alg = d->ev->alg;
    for (int i = 0; i < d->view->margins.count; i++) {
        Sym margin = d->view->margins.items[i];
        Sym condition = sym_less_equal(alg, sym_static(0), margin);
        if (becomes_extent(d, margin))
            continue;
        if (!sym_same(margin, at_origin(d, margin)))
            fail(d->ev->ctx,
                 "TMA cannot clip the tile at the bound %s\nit clips only at extents "
                 "that are known at the launch; $0 and $1 count along the tile",
                 sym_string(alg, condition));
        require_reach(d, condition);
    }
}

// Coordinates are signed 32-bit numbers, and those of a store may not be negative.
static void place_origin(Mapping *d, int index, bool is_stored) {
    Algebra *alg = d->ev->alg;
    const Dimension *dimension = &d->dimensions.items[index];
    Sym origin = at_origin(d, dimension->coordinate);
    int64_t size = dimension->mode < 0 ? 1 : d->view->shape.extents[dimension->mode];
    Sym is_natural = sym_less_equal(alg, sym_static(0), origin);
    if (is_stored && !sym_is(is_natural, 1) && sym_divisor(alg, origin) % size)
        fail(d->ev->ctx, "a TMA store cannot start before its tensor, but %s may be negative",
             sym_string(alg, origin));
    require_reach(d, is_stored ? is_natural : sym_less(alg, sym_static(-size), origin));
    require_reach(d, sym_less_equal(alg, origin, sym_static(INT32_MAX)));
    d->tma->origin[index] = origin;
}

static void check_alignment(const Mapping *d) {
    Context *ctx = d->ev->ctx;
    Algebra *alg = d->ev->alg;
    int64_t bytes = d->view->place.type->bits / 8;
    const Dimension *dimensions = d->dimensions.items;
    if (!sym_is(dimensions[0].stride, 1))
        fail(ctx,
             "TMA cannot transpose: mode %d is contiguous in shared memory, but its stride in "
             "'%s' is %s\ngive the shared tile the other 'major'",
             dimensions[0].mode, d->view->place.memory->name,
             sym_string(alg, dimensions[0].stride));
    Sym start = sym_mul(alg, d->tma->origin[0], sym_static(bytes));
    if (sym_divisor(alg, start) % CHUNK_BYTES)
        fail(ctx,
             "the tile starts %s bytes into its row, which is not known to be a multiple of 16",
             sym_string(alg, start));
    for (int i = 1; i < d->dimensions.count; i++) {
        Sym stride = sym_mul(alg, dimensions[i].stride, sym_static(bytes));
        if (sym_is_static(stride) && (stride.constant < 0 || stride.constant % CHUNK_BYTES))
            fail(ctx, "the %s, %" PRId64 " bytes, is %s",
                 i == 1 ? "row stride" : format(ctx, "stride of dimension %d", i), stride.constant,
                 stride.constant < 0 ? "negative" : "not a multiple of 16");
    }
}

// The largest divisor of `count` that is at most the limit of a box, and a multiple of `unit`.
static int box_extent(int64_t count, int unit) {
    int extent = count <= TMA_BOX_LIMIT ? (int)count : TMA_BOX_LIMIT;
    while (extent > 0 && extent < count && (count % extent || extent % unit))
        extent--;
    return extent;
}

// A box lies densely in shared memory: one strip, or part of the only row.
static bool choose_box(Algebra *alg, const Tma *tma, TensorMap *map) {
    const Strips *strips = tma->strips;
    int bytes = map->type->bits / 8;
    int64_t width = strips->width / bytes;
    int64_t alignment = strips->is_swizzled ? BAND_ROWS * strips->width : BOX_ALIGNMENT;
    map->swizzle = strips->is_swizzled ? (int)strips->width : 0;
    map->box[0] = tma->rows == 1 ? box_extent(width, BOX_ALIGNMENT / bytes) : (int)width;
    for (int i = 1; i < map->rank; i++)
        map->box[i] = i == 1 ? box_extent(tma->rows, BAND_ROWS) : 1;
    return map->box[0] > 0 && map->box[0] <= TMA_BOX_LIMIT && tma->length % width == 0 &&
           (map->rank == 1 || map->box[1] > 0) &&
           strips->band_stride == BAND_ROWS * strips->width &&
           strips->strip_stride % alignment == 0 &&
           sym_divisor(alg, strips->start) % alignment == 0;
}

static bool maps_same(const TensorMap *a, const TensorMap *b) {
    bool are_same = a->memory == b->memory && a->type == b->type && a->rank == b->rank &&
                    a->swizzle == b->swizzle && a->is_stored == b->is_stored;
    for (int i = 0; i < a->rank && are_same; i++)
        are_same = sym_same(a->extents[i], b->extents[i]) &&
                   sym_same(a->strides[i], b->strides[i]) && a->box[i] == b->box[i];
    return are_same;
}

// The launcher refuses a longer extent anyway, and knowing so keeps loops over tiles in 32 bits.
static void require_extent_limit(Evaluator *ev, Sym extent) {
    Kernel *kernel = builder(ev)->kernel;
    for (int i = 0; i < kernel->names.count; i++) {
        Sym fits = sym_less_equal(ev->alg, extent, sym_static((int64_t)INT32_MAX + 1));
        if (!sym_same(extent, kernel->names.items[i]) || sym_is_static(fits))
            continue;
        for (int j = 0; j < kernel->requirements.count; j++)
            if (sym_same(kernel->requirements.items[j].condition, fits))
                return;
        const char *text = format(ev->ctx, "%s <= 2^31, for TMA", sym_string(ev->alg, extent));
        PUSH(ev->ctx, kernel->requirements, (Requirement){text, fits});
        PUSH(ev->ctx, kernel->facts, fits);
    }
}

static const TensorMap *intern_map(Evaluator *ev, TensorMap map) {
    Kernel *kernel = builder(ev)->kernel;
    for (int i = 0; i < kernel->maps.count; i++)
        if (maps_same(kernel->maps.items[i], &map))
            return kernel->maps.items[i];
    if (kernel->maps.count == MAP_LIMIT)
        fail_limit(ev->ctx, "the kernel needs more tensor maps than the limit, %d", MAP_LIMIT);
    map.address =
        sym_variable(ev->alg, format(ev->ctx, "%s.map%d", map.memory->name, kernel->maps.count),
                     sym_static(0), sym_static(INT64_MAX), NULL);
    PUSH(ev->ctx, kernel->maps, CLONE(ev->ctx, TensorMap, &map));
    return kernel->maps.items[kernel->maps.count - 1];
}

static _Noreturn void refuse_shared(Evaluator *ev, const View *shared, int major) {
    fail(ev->ctx, "TMA cannot lay out this tile in shared memory\nits offset is %s\nthis can: %s",
         sym_string(ev->alg, shared->place.offset), matrix_advice(ev, shared, major));
}

Tma *tma_between(Evaluator *ev, const Tensor *global, const View *view, const View *shared,
                 bool is_stored) {
    const Strips *strips = strips_of(ev->alg, shared);
    if (!strips)
        refuse_shared(ev, shared, tensor_contiguous_mode(ev, global));
    Tma *tma = NEW(ev->ctx, Tma);
    *tma = (Tma){.strips = strips,
                 .is_reached = sym_static(1),
                 .rows = strips->minor < 0 ? 1 : view->shape.extents[strips->minor],
                 .length = view->shape.extents[strips->major]};
    Mapping d = {ev, view, .tma = tma};
    find_dimensions(&d, global);
    if (d.dimensions.count > TMA_RANK_LIMIT)
        fail(ev->ctx, "a tensor map has at most %d dimensions, but '%s' has %d", TMA_RANK_LIMIT,
             view->place.memory->name, d.dimensions.count);
    put_first(&d, strips->major, 0);
    if (strips->minor >= 0)
        put_first(&d, strips->minor, 1);
    apply_bounds(&d);
    TensorMap map = {view->place.memory, view->place.type, d.dimensions.count,
                     .is_stored = is_stored};
    for (int i = 0; i < map.rank; i++) {
        place_origin(&d, i, is_stored);
        map.extents[i] = d.dimensions.items[i].extent;
        require_extent_limit(ev, map.extents[i]);
        map.strides[i] = d.dimensions.items[i].stride;
    }
    check_alignment(&d);
    if (!choose_box(ev->alg, tma, &map))
        refuse_shared(ev, shared, strips->major);
    tma->map = intern_map(ev, map);
    return tma;
}
