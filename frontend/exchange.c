// Passes tiles through scratch memory, which each group has to itself and reuses from call to call.
#include "frontend/exchange.h"

#include "frontend/control.h"
#include "frontend/formulas.h"
#include "frontend/fragment.h"
#include "frontend/number.h"
#include "frontend/shared.h"
#include "frontend/tensor.h"

enum { SCRATCH_UNIT = 128 }; // bytes: one row of the banks

// Groups that run side by side each get a slice. They are not in step, so slices never move.
static const Tensor *scratch_tensor(Evaluator *ev, Type type, Tree layout) {
    Algebra *alg = ev->alg;
    GroupScope *scope = ev->mode.threads;
    Kernel *kernel = builder(ev)->kernel;
    int64_t bytes = layout_cosize(alg, layout).constant * (type->bits / 8);
    bytes = (bytes + SCRATCH_UNIT - 1) / SCRATCH_UNIT * SCRATCH_UNIT;
    Memory *memory = scope->scratch;
    if (memory && memory->count < bytes && scope->count == 1 &&
        memory->address.constant + memory->count == kernel->shared_bytes) {
        kernel->shared_bytes += bytes - memory->count;
        memory->count = bytes;
    }
    if (!memory || memory->count < bytes * scope->count) {
        Tree all = make_layout(alg, tree_static(alg, bytes * scope->count));
        memory = scope->scratch = shared_new(ev, TYPE(U8), all)->place.memory;
        memory->name = "scratch";
    }
    Sym slice = sym_static(memory->count / scope->count / (type->bits / 8));
    Place place = {memory, type, sym_mul(alg, scope->index, slice)};
    return CLONE(ev->ctx, Tensor, (&(Tensor){.place = place, .layout = layout}));
}

static Tree scratch_layout(Evaluator *ev, Type type, TileShape shape, int major) {
    Algebra *alg = ev->alg;
    if (shape.rank >= 2 && major < 2 && shape.extents[1 - major] % 8 == 0)
        return matrix_layout(alg, type, shape, major);
    Tree order[TILE_RANK_LIMIT];
    for (int mode = 0; mode < shape.rank; mode++)
        order[mode] = tree_static(alg, mode == major ? 0 : mode + 1);
    return make_ordered_layout(alg, tile_shape_tree(alg, shape),
                               tree_tuple(alg, shape.rank, order));
}

const Tensor *stage_in_scratch(Evaluator *ev, const Reg *values, const Spread *spread, int major) {
    if (values->type->bits < 8)
        values = compute(ev, COMPUTE_CONVERT, TYPE(I8), 1, &values);
    const Tensor *tile =
        scratch_tensor(ev, values->type, scratch_layout(ev, values->type, spread->shape, major));
    store_view(ev, values, spread, tensor_view(ev, tile), false);
    build_sync(ev);
    return tile;
}

const Reg *relayout(Evaluator *ev, const Reg *values, const Spread *from, const Spread *to) {
    const int *sources = spread_match(ev->ctx, from, to);
    if (sources || !values->id)
        return pick_values(ev, values, spread_values(ev->ctx, to), sources);
    Builder *b = builder(ev);
    Collective *outer = collective_open(b, (Collective){"relayout", current_group(ev), .op = NULL});
    const Tensor *tile = stage_in_scratch(ev, values, from, spread_contiguous_mode(to));
    const Reg *moved = load_view(ev, tensor_view(ev, tile), to, NULL);
    build_sync(ev);
    b->collective = outer;
    return moved->type == values->type ? moved
                                       : compute(ev, COMPUTE_CONVERT, values->type, 1, &moved);
}
