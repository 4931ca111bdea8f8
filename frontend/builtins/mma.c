// Matrix multiplication: an atom repeated across warps, and then across a tile.
#include "frontend/evaluator.h"
#include "frontend/fragment.h"
#include "frontend/number.h"
#include "frontend/tensor.h"

static const char *const operand_names[OPERAND_COUNT] = {"a", "b", "the accumulator"};

static Value call_tiled_mma(const Call *call) {
    Evaluator *ev = call->ev;
    Value atom = blame_argument(call, 0);
    if (atom.kind != VALUE_ATOM || !atom.atom->mma)
        fail_expected(ev, "an MMA atom, such as sm80.mma_16x8x16(f16)", atom);
    TiledMma mma = {atom.atom->mma, {1, 1, 1}};
    if (is_given(call, 1)) {
        TileShape repeats = tile_shape_of(ev->alg, as_tree(ev, blame_argument(call, 1)));
        if (repeats.rank != 3)
            fail_expected(ev, "the repeats as (m,n,k)", call->arguments[1].value);
        for (int axis = 0; axis < 3; axis++)
            mma.repeats[axis] = repeats.extents[axis];
    }
    return (Value){VALUE_TILED_MMA, .mma = CLONE(ev->ctx, TiledMma, &mma)};
}

static const TiledMma *mma_argument(const Call *call) {
    if (call->arguments[0].value.kind != VALUE_TILED_MMA)
        fail_expected(call->ev, "a tiled_mma", blame_argument(call, 0));
    return call->arguments[0].value.mma;
}

static void check_group(Evaluator *ev, const TiledMma *mma) {
    int64_t threads = mma->atom->threads * mma->repeats[0] * mma->repeats[1] * mma->repeats[2];
    if (threads != current_group(ev)->size)
        fail(ev->ctx, "%s takes %lld threads, but the group has %d",
             value_string(ev, (Value){VALUE_TILED_MMA, .mma = mma}), (long long)threads,
             current_group(ev)->size);
}

// Warps count along m, then n, then k. Values count the atom's, then its repeats in the tile.
static const Spread *operand_spread(Evaluator *ev, const TiledMma *mma, MmaOperand operand,
                                    TileShape shape) {
    Context *ctx = ev->ctx;
    const MmaAtom *atom = mma->atom;
    int64_t units[2];
    for (int mode = 0; mode < 2; mode++)
        units[mode] = atom->shape[mma_axis(operand, mode)] * mma->repeats[mma_axis(operand, mode)];
    if (shape.rank != 2 || shape.extents[0] % units[0] || shape.extents[1] % units[1])
        fail(ctx, "%s has shape %s, which is not a multiple of the MMA's (%lld,%lld)",
             operand_names[operand], tile_shape_string(ev->alg, shape), (long long)units[0],
             (long long)units[1]);
    Spread *spread = NEW(ctx, Spread);
    spread->shape = shape;
    digits_extend(ctx, &spread->threads, atom->spreads[operand].threads);
    for (int axis = 0; axis < 3; axis++) {
        int mode = mma_axis(operand, 1) == axis;
        bool moves = mma_axis(operand, mode) == axis;
        digits_append(ctx, &spread->threads,
                      (Digit){mma->repeats[axis], mode, moves ? atom->shape[axis] : 0});
    }
    digits_extend(ctx, &spread->values, atom->spreads[operand].values);
    for (int mode = 0; mode < 2; mode++)
        digits_append(ctx, &spread->values,
                      (Digit){shape.extents[mode] / units[mode], mode, units[mode]});
    spread_values(ctx, spread);
    return spread;
}

static const Spread *spread_argument(const Call *call, MmaOperand operand) {
    Evaluator *ev = call->ev;
    const TiledMma *mma = mma_argument(call);
    TileShape shape = tile_shape_of(ev->alg, as_tree(ev, blame_argument(call, 1)));
    const Spread *spread = operand_spread(ev, mma, operand, shape);
    blame_call(call);
    return spread;
}

static Value call_tv(const Call *call) {
    const Spread *spread = spread_argument(call, (MmaOperand)call->builtin->variant);
    return tree_value(call->ev, spread_layout(call->ev->alg, spread));
}

static Value call_accumulator(const Call *call) {
    const TiledMma *mma = mma_argument(call);
    check_group(call->ev, mma);
    return fragment_value(call->ev, constant_new(call->ev->ctx, mma->atom->types[OPERAND_C], 0),
                          spread_argument(call, OPERAND_C));
}

static const GemmOperand *operand_argument(const Call *call, const TiledMma *mma, MmaOperand role) {
    Evaluator *ev = call->ev;
    Value value = blame_argument(call, 1 + (int)role);
    GemmOperand *operand = NEW(ev->ctx, GemmOperand);
    if (value.kind == VALUE_TENSOR && role != OPERAND_C)
        operand->view = tensor_view(ev, value.tensor);
    TileShape shape = operand->view ? operand->view->shape : as_fragment(ev, value).spread->shape;
    if (natural_type(ev, value) != mma->atom->types[role])
        fail(ev->ctx, "%s holds %s, but %s takes %s", operand_names[role],
             natural_type(ev, value)->name, mma->atom->name, mma->atom->types[role]->name);
    operand->spread = operand_spread(ev, mma, role, shape);
    if (operand->view)
        operand->matrix_atoms = matrix_atoms(ev, operand->view, false);
    else
        operand->values = fragment_like(ev, value, operand->spread).fragment.values;
    blame_call(call);
    return operand;
}

static void check_shapes(Evaluator *ev, TileShape a, TileShape b, TileShape c) {
    if (a.extents[0] != c.extents[0] || b.extents[0] != c.extents[1] ||
        a.extents[1] != b.extents[1])
        fail(ev->ctx, "cannot multiply %s by %s into %s\nthe shapes are (m,k), (n,k) and (m,n)",
             tile_shape_string(ev->alg, a), tile_shape_string(ev->alg, b),
             tile_shape_string(ev->alg, c));
}

static Value call_gemm(const Call *call) {
    Evaluator *ev = call->ev;
    Builder *b = builder(ev);
    const TiledMma *mma = mma_argument(call);
    check_group(ev, mma);
    if (mma->repeats[2] != 1)
        fail(ev->ctx, "gemm cannot split k across warps");
    const GemmOperand *operands[OPERAND_COUNT];
    for (MmaOperand role = 0; role < OPERAND_COUNT; role++)
        operands[role] = operand_argument(call, mma, role);
    const Spread *spread = operands[OPERAND_C]->spread;
    check_shapes(ev, operands[OPERAND_A]->spread->shape, operands[OPERAND_B]->spread->shape,
                 spread->shape);
    if (!call->arguments[3].variable)
        fail_at(ev->ctx, call->arguments[3].span,
                "gemm adds to its accumulator, so this must be a var");
    int steps = (int)(operands[OPERAND_A]->spread->shape.extents[1] / mma->atom->shape[2]);
    demand(ev, mma->atom->name, mma->atom->needs);
    Op op = {OP_GEMM,
             .result = reg_new(b, mma->atom->types[OPERAND_C], spread_values(ev->ctx, spread)),
             .group = current_group(ev),
             .gemm = {mma->atom, operands[OPERAND_A], operands[OPERAND_B], steps}};
    const Reg *sum = build_value(b, op, 1, &operands[OPERAND_C]->values);
    variable_assign(ev, call->arguments[3].variable, fragment_value(ev, sum, spread));
    return (Value){VALUE_NONE};
}

const Builtin mma_builtins[] = {
    {"tiled_mma", "atom, repeats?", call_tiled_mma,
     .help = "An MMA atom, repeated (m,n,k) times across the group's warps."},
    {"accumulator", "mma, shape", call_accumulator,
     .help = "A fragment of zeros, in the layout and type that the MMA adds to."},
    {"gemm", "mma, a, b, mut accumulator", call_gemm,
     .help = "accumulator(m,n) += a(m,k) * b(n,k), on tensors or fragments."},
    {"tv_a", "mma, shape", call_tv, "The thread-value layout of an (m,k) operand.",
     .variant = OPERAND_A},
    {"tv_b", "mma, shape", call_tv, "The thread-value layout of an (n,k) operand.",
     .variant = OPERAND_B},
    {"tv_c", "mma, shape", call_tv, "The thread-value layout of an (m,n) accumulator.",
     .variant = OPERAND_C},
    {0},
};
