// Composition: the layout R with R(c) = A(B(c)) for every coordinate c of B.
//
// A's extents are a mixed radix, and A is linear for as long as sums in that radix do not carry.
// So each leaf of B is cut where its steps first stop being linear, which leaves just one candidate
// for R. If no digit can carry, even with every piece at its last step, the candidate is right.
// Otherwise it is wrong unless carries cancel, and only then are offsets compared one by one.
#include "algebra/modes.h"

enum { SHOWN_OFFSETS = 12, MAX_COMPARED = 1 << 20, MAX_COMPARED_TREES = 1 << 16 };

// A mode of A that B's strides index as one number, and its digits. With integer strides in B, the
// only one is all of A.
typedef struct {
    Tree unit; // the stride of B that is one step of it
    int begin, end;
} Axis;

typedef struct {
    Algebra *alg;
    Tree outer, inner;
    const char *remark;
    Mode leaf; // of B, being cut
    Modes digits;
    Axis axes[MAX_LAYOUT_LEAVES];
    int axis_count;
    bool is_xor;     // A or B has F2 strides, so digits tell nothing
    bool has_matrix; // A is linear over F2
    BitMatrix matrix;
    Modes pieces;                     // B, cut up
    Stride images[MAX_LAYOUT_LEAVES]; // A at one step of each piece
    Sym reach[MAX_LAYOUT_LEAVES];     // the largest sum in each digit
    int64_t comparisons_left;
} Composition;

static const char *failure(const Composition *job, bool is_certain) {
    return format(job->alg->ctx, "no layout %s %s composed with %s%s",
                  is_certain ? "equals" : "is known to equal", tree_string(job->alg, job->outer),
                  tree_string(job->alg, job->inner), job->remark);
}

static void add_axis(Composition *job, Tree part, Tree unit) {
    Modes modes;
    coalesced_modes(job->alg, part, PAST_THE_END_TOO, &modes);
    Axis *axis = &job->axes[job->axis_count++];
    *axis = (Axis){unit, job->digits.count, job->digits.count + modes.count};
    for (int i = 0; i < modes.count; i++)
        push_mode(job->alg, &job->digits, modes.items[i].extent, modes.items[i].stride);
}

// `unit` with its integer replaced by `1@axis`.
static Tree deepen(Algebra *alg, Tree unit, int axis) {
    if (unit->kind != TREE_BASIS)
        return tree_basis(alg, unit, axis);
    return tree_basis(alg, deepen(alg, unit->basis.scale, axis), unit->basis.axis);
}

static void add_axes(Composition *job, Tree part, Tree profile, Tree unit) {
    if (profile->kind != TREE_TUPLE) {
        add_axis(job, part, unit);
        return;
    }
    if (profile->tuple.count > tree_rank(part))
        fail(job->alg->ctx, "%s: %s has no mode %d", failure(job, true),
             tree_string(job->alg, part), profile->tuple.count - 1);
    for (int i = 0; i < profile->tuple.count; i++)
        add_axes(job, tree_mode(job->alg, part, i), profile->tuple.items[i],
                 deepen(job->alg, unit, i));
}

static Sym index_on(const Axis *axis, Stride step) {
    for (Tree unit = axis->unit; unit && unit->kind == TREE_BASIS; unit = unit->basis.scale)
        step = stride_on_axis(step, unit->basis.axis);
    return step.value;
}

// Takes the lowest digit out of `*index`. A run-time digit need not be below the extent: the
// test for carries sees to that.
static Sym take_digit(Algebra *alg, Sym *index, Sym extent) {
    Sym digit = *index;
    if (!digit.rest && !extent.rest) {
        const bool is_small = digit.constant >= 0 && digit.constant < extent.constant;
        *index = sym_static(is_small ? 0 : floor_div(digit.constant, extent.constant));
        return sym_static(is_small ? digit.constant : floor_mod(digit.constant, extent.constant));
    }
    if (sym_known_multiple(alg, digit, extent)) {
        *index = sym_div(alg, digit, extent);
        return sym_static(0);
    }
    Sym others;
    if (split_off(alg, digit, extent, index, &others) && lowest_value(alg, others) >= 0)
        return others;
    *index = sym_static(0);
    return digit;
}

// Writes the digits of a step of B, and returns its image.
static Stride split_step(Composition *job, Stride step, Sym *digits) {
    Algebra *alg = job->alg;
    Stride image = static_stride(0);
    for (const Axis *axis = job->axes; axis < job->axes + job->axis_count; axis++) {
        Sym index = index_on(axis, step);
        for (int k = axis->begin; k < axis->end; k++) {
            const Mode *mode = &job->digits.items[k];
            const bool is_last = k + 1 == axis->end;
            const Sym digit =
                is_last || sym_is(index, 0) ? index : take_digit(alg, &index, mode->extent);
            if (!sym_is(digit, 0))
                image = stride_plus(alg, image, stride_times(alg, mode->stride, digit));
            digits[k] = is_last ? sym_static(0) : digit; // the last cannot carry
        }
    }
    return image;
}

static Stride outer_at(Composition *job, Stride point) {
    if (job->has_matrix && point.value.constant >= 0 &&
        bit_length((uint64_t)point.value.constant) <= job->matrix.count)
        return f2_stride(
            sym_static((int64_t)matrix_times(&job->matrix, (uint64_t)point.value.constant)));
    Stride sum = static_stride(0);
    for (const Axis *axis = job->axes; axis < job->axes + job->axis_count; axis++)
        sum = stride_plus(job->alg, sum,
                          modes_at(job->alg, axis->end - axis->begin,
                                   job->digits.items + axis->begin, index_on(axis, point)));
    return job->has_matrix ? f2_stride(sum.value) : sum;
}

static void spend_comparison(Composition *job) {
    if (job->comparisons_left-- <= 0)
        fail_limit(job->alg->ctx,
                   "%s: deciding it takes more offsets than the limit\n"
                   "the limit is %d, or %d with coordinate or run-time strides",
                   failure(job, false), MAX_COMPARED, MAX_COMPARED_TREES);
}

static bool is_static_step(Stride step) {
    return is_coordinate(step) ? tree_is_static(step.basis) : !step.value.rest;
}

// The fact that would make two offsets equal, if one could.
static const char *equality_fact(Algebra *alg, Stride a, Stride b) {
    const Sym condition = a.basis || b.basis ? sym_static(0) : sym_equal(alg, a.value, b.value);
    return condition.rest ? sym_string(alg, condition) : NULL;
}

// `rest` is what is left of the leaf, and its steps stop being linear at `run`.
static _Noreturn void fail_ragged(Composition *job, Mode rest, int64_t run) {
    Algebra *alg = job->alg;
    const Mode leaf = job->leaf;
    Text offsets = {.ctx = alg->ctx};
    const int64_t extent = leaf.extent.rest ? INT64_MAX : leaf.extent.constant;
    for (int64_t i = 0; i < min64(extent, SHOWN_OFFSETS); i++)
        text_printf(
            &offsets, "%s%s", i ? ", " : "",
            stride_string(alg, outer_at(job, stride_times(alg, leaf.stride, sym_static(i)))));
    const char *fact =
        equality_fact(alg, outer_at(job, stride_times(alg, rest.stride, sym_static(run))),
                      stride_times(alg, outer_at(job, rest.stride), sym_static(run)));
    const Sym index = times(alg, sym_div(alg, leaf.extent, rest.extent), sym_static(run));
    fail_for_want_of(alg, fact,
                     "%s\nalong %s:%s the offsets would be %s%s\na new mode would have to start at "
                     "index %s, which does not divide %s",
                     failure(job, !fact), sym_string(alg, leaf.extent),
                     stride_string(alg, leaf.stride), text_string(&offsets),
                     extent > SHOWN_OFFSETS ? ", ..." : "", sym_string(alg, index),
                     sym_string(alg, leaf.extent));
}

// The first count of static steps, from `run` on, whose image is not that multiple of `image`.
static int64_t end_of_run(Composition *job, Mode leaf, Stride image, int64_t run) {
    Algebra *alg = job->alg;
    const bool is_linear =
        job->has_matrix && (is_f2(leaf.stride) || is_power_of_two(leaf.stride.value.constant));
    for (; run < leaf.extent.constant; run = is_linear ? saturate((Wide)run * 2) : run + 1) {
        spend_comparison(job);
        if (!equal_strides(alg, outer_at(job, stride_times(alg, leaf.stride, sym_static(run))),
                           stride_times(alg, image, sym_static(run))))
            return run;
    }
    return leaf.extent.constant;
}

static bool stays_below(Composition *job, Sym reach, Sym extent) {
    if (!reach.rest && !extent.rest)
        return reach.constant < extent.constant;
    Modes both = job->digits;
    for (int i = 0; i < job->pieces.count && both.count < MAX_LAYOUT_LEAVES; i++)
        both.items[both.count++] = job->pieces.items[i];
    return holds_unless_empty(job->alg, &both, plus(job->alg, reach, sym_static(1)), extent);
}

static _Noreturn void fail_unknown_run(Composition *job, const char *fact, Mode leaf, Sym extent) {
    Algebra *alg = job->alg;
    fail_for_want_of(alg, fact, "%s\n%s steps of %s may wrap unevenly around the extent %s",
                     failure(job, false), sym_string(alg, leaf.extent),
                     stride_string(alg, leaf.stride), sym_string(alg, extent));
}

// How many steps a digit with run-time parts takes before it carries.
static Sym symbolic_run(Composition *job, Mode leaf, Sym digit, Sym extent) {
    Algebra *alg = job->alg;
    const Sym reach = times(alg, less_one(alg, leaf.extent), digit);
    if (!holds_unless_empty(alg, &job->digits, sym_static(0), digit))
        fail_unknown_run(job, at_most_fact(alg, sym_static(0), digit), leaf, extent);
    if (stays_below(job, reach, extent))
        return leaf.extent;
    const char *fits = at_most_fact(alg, plus(alg, reach, sym_static(1)), extent);
    const bool is_static = !digit.rest && !extent.rest;
    if (!is_static && !sym_known_multiple(alg, extent, digit))
        fail_unknown_run(job, leaf.extent.rest || !fits ? multiple_fact(alg, extent, digit) : fits,
                         leaf, extent);
    const Sym run = sym_ceil_div(alg, extent, digit);
    if (!sym_known_multiple(alg, leaf.extent, run)) {
        // A static tile usually belongs inside a run-time extent, and divides it.
        const Sym span = times(alg, leaf.extent, digit);
        const char *fact =
            span.rest ? multiple_fact(alg, leaf.extent, run) : multiple_fact(alg, extent, span);
        fail_unknown_run(job, fact ? fact : fits, leaf, extent);
    }
    return run;
}

// How many steps of `leaf` are linear. This divides its extent.
static Sym linear_run(Composition *job, Mode leaf, const Sym *digits, Stride image) {
    int64_t run = job->is_xor ? 2 : INT64_MAX;
    bool may_cancel = job->is_xor;
    int carriers = 0;
    for (int k = 0; !job->is_xor && k < job->digits.count; k++) {
        const Sym extent = job->digits.items[k].extent;
        if (sym_is(digits[k], 0))
            continue;
        if (digits[k].rest || extent.rest || leaf.extent.rest) {
            const Sym symbolic = symbolic_run(job, leaf, digits[k], extent);
            if (!sym_same(symbolic, leaf.extent))
                return symbolic;
        } else if ((Wide)(leaf.extent.constant - 1) * digits[k].constant >= extent.constant) {
            run = min64(run, ceiling_div(extent.constant, digits[k].constant));
            // A carry that stops at the next digit has nothing to cancel it.
            may_cancel |= carriers++ > 0 || !sym_is(digits[k + 1], 0);
        }
    }
    if (leaf.extent.rest || run >= leaf.extent.constant)
        return leaf.extent;
    if (may_cancel && is_static_step(leaf.stride))
        run = end_of_run(job, leaf, image, run);
    if (leaf.extent.constant % run)
        fail_ragged(job, leaf, run);
    return sym_static(run);
}

static void explain_piece(Composition *job, Mode piece, Stride image, bool is_cut) {
    Algebra *alg = job->alg;
    explain_step(alg, 0, "%s steps of %s become steps of %s%s", sym_string(alg, piece.extent),
                 stride_string(alg, piece.stride), stride_string(alg, image),
                 is_cut ? ", until a mode wraps" : "");
}

static void compose_leaf(Composition *job, Mode leaf, Tree *shape, Tree *stride) {
    Algebra *alg = job->alg;
    const int first = job->pieces.count;
    job->leaf = leaf;
    Mode result[MAX_LAYOUT_LEAVES];
    Sym digits[MAX_LAYOUT_LEAVES];
    for (bool is_cut = true; is_cut;) {
        const Stride image =
            job->is_xor ? outer_at(job, leaf.stride) : split_step(job, leaf.stride, digits);
        // While its run is sought, the piece is among those taken to be non-empty.
        push_mode(alg, &job->pieces, leaf.extent, leaf.stride);
        const int at = job->pieces.count - 1;
        const Sym run = sym_is(leaf.extent, 1) ? leaf.extent : linear_run(job, leaf, digits, image);
        is_cut = !sym_same(run, leaf.extent);
        job->pieces.items[at].extent = run;
        job->images[at] = image;
        result[at - first] = (Mode){run, image};
        for (int k = 0; !job->is_xor && k < job->digits.count; k++)
            if (!sym_is(digits[k], 0))
                job->reach[k] = plus(alg, job->reach[k], times(alg, less_one(alg, run), digits[k]));
        if (alg->explanation)
            explain_piece(job, job->pieces.items[at], image, is_cut);
        if (is_cut)
            leaf = (Mode){run.rest || leaf.extent.rest
                              ? sym_div(alg, leaf.extent, run)
                              : sym_static(leaf.extent.constant / run.constant),
                          stride_times(alg, leaf.stride, run)};
        is_cut &= !sym_is(leaf.extent, 1);
    }
    modes_to_trees(alg, job->pieces.count - first, result, shape, stride);
}

static void compose_modes(Composition *job, Tree shape, Tree stride, Tree *new_shape,
                          Tree *new_stride) {
    Algebra *alg = job->alg;
    if (shape->kind != TREE_TUPLE) {
        const Sym extent = shape->integer.rest ? settle(alg, shape->integer) : shape->integer;
        compose_leaf(job, (Mode){extent, stride_of(stride)}, new_shape, new_stride);
        return;
    }
    Tree *shapes = begin_tuple(alg, shape->tuple.count, new_shape);
    Tree *strides = begin_tuple(alg, shape->tuple.count, new_stride);
    for (int i = 0; i < shape->tuple.count; i++)
        compose_modes(job, shape->tuple.items[i], stride->tuple.items[i], &shapes[i], &strides[i]);
    finish_tuple(alg, *new_shape);
    finish_tuple(alg, *new_stride);
}

// Fails unless the candidate is right where piece j has taken steps[j] steps.
static void compare_at(Composition *job, const int64_t *steps) {
    Algebra *alg = job->alg;
    Stride point = static_stride(0);
    Stride candidate = point;
    spend_comparison(job);
    for (int j = 0; j < job->pieces.count; j++) {
        const Sym count = sym_static(steps[j]);
        point = stride_plus(alg, point, stride_times(alg, job->pieces.items[j].stride, count));
        candidate = stride_plus(alg, candidate, stride_times(alg, job->images[j], count));
    }
    const Stride actual = outer_at(job, point);
    if (equal_strides(alg, actual, candidate))
        return;
    Sym index = sym_static(0);
    for (int j = job->pieces.count - 1; j >= 0; j--)
        index = plus(alg, times(alg, index, job->pieces.items[j].extent), sym_static(steps[j]));
    const char *fact = equality_fact(alg, actual, candidate);
    fail_for_want_of(alg, fact,
                     "%s\nits modes carry into each other: index %s goes to %s and then to %s, but "
                     "the steps that reach it add up to %s",
                     failure(job, !fact), sym_string(alg, index), stride_string(alg, point),
                     stride_string(alg, actual), stride_string(alg, candidate));
}

static bool can_carry(Composition *job, Stride step) {
    Sym digits[MAX_LAYOUT_LEAVES];
    if (job->is_xor)
        return !is_zero(step);
    split_step(job, step, digits);
    for (int k = 0; k < job->digits.count; k++)
        if (!sym_is(digits[k], 0))
            return true;
    return false;
}

// `extent` is that of a digit that may carry, and `reach` its largest sum.
static void compare_all(Composition *job, Sym reach, Sym extent) {
    Algebra *alg = job->alg;
    int64_t last[MAX_LAYOUT_LEAVES];
    int64_t steps[MAX_LAYOUT_LEAVES] = {0};
    bool is_static = !reach.rest && !extent.rest;
    for (int j = 0; j < job->pieces.count; j++) {
        const Mode *piece = &job->pieces.items[j];
        const bool matters = can_carry(job, piece->stride);
        is_static &= !matters || (!piece->extent.rest && is_static_step(piece->stride));
        last[j] = matters ? piece->extent.constant - 1 : 0;
    }
    if (!is_static)
        fail_for_want_of(alg, at_most_fact(alg, plus(alg, reach, sym_static(1)), extent),
                         "%s\nits modes may carry into each other, past the extent %s",
                         failure(job, false), sym_string(alg, extent));
    compare_at(job, last);
    for (int j = 0; j < job->pieces.count;) {
        for (j = 0; j < job->pieces.count && steps[j]++ == last[j]; j++)
            steps[j] = 0;
        compare_at(job, steps);
    }
    EXPLAIN(alg, 0,
            "the modes may carry into each other, but every offset was compared and agrees");
}

// Whether B's sums are xors, so that a matrix keeps them.
static bool has_disjoint_bits(const Composition *job) {
    uint64_t seen = 0;
    for (const Mode *piece = job->pieces.items; piece < job->pieces.items + job->pieces.count;
         piece++) {
        const int64_t step = piece->stride.value.constant;
        const int bits = bit_length((uint64_t)piece->extent.constant - 1);
        if (step < 0 || (bits && bit_length((uint64_t)step) + bits - 1 > job->matrix.count))
            return false;
        for (int i = 0; i < bits && !is_f2(piece->stride); i++) {
            if (seen & (uint64_t)step << i || !(step == 0 || is_power_of_two(step)))
                return false;
            seen |= (uint64_t)step << i;
        }
    }
    return true;
}

static void check_carries(Composition *job) {
    if (job->is_xor) {
        if (!job->has_matrix || !has_disjoint_bits(job))
            compare_all(job, sym_static(0), sym_static(0));
        return;
    }
    for (int k = 0; k < job->digits.count; k++) {
        const Sym extent = job->digits.items[k].extent;
        if (!sym_is(job->reach[k], 0) && !stays_below(job, job->reach[k], extent)) {
            compare_all(job, job->reach[k], extent);
            return;
        }
    }
}

static void prepare(Composition *job, const Modes *leaves) {
    Algebra *alg = job->alg;
    job->digits.count = job->pieces.count = job->axis_count = 0;
    if (modes_kind(leaves) == TREE_BASIS) {
        add_axes(job, job->outer, codomain_profile(alg, job->inner->layout.stride),
                 tree_static(alg, 1));
    } else {
        coalesced_modes(alg, job->outer, PAST_THE_END_TOO, &job->digits);
        job->axes[job->axis_count++] = (Axis){NULL, 0, job->digits.count};
    }
    job->comparisons_left = MAX_COMPARED;
    for (int k = 0; k < job->digits.count; k++) {
        Mode *digit = &job->digits.items[k];
        job->reach[k] = sym_static(0);
        if (is_coordinate(digit->stride) || digit->stride.value.rest || job->axes->unit)
            job->comparisons_left = MAX_COMPARED_TREES;
        if (sym_is(digit->extent, 0)) // A has no offsets to get wrong
            digit->extent = sym_static(INT64_MAX);
    }
    job->is_xor = modes_kind(leaves) == TREE_F2 || modes_kind(&job->digits) == TREE_F2;
    if (job->is_xor && !(tree_is_static(job->outer) && tree_is_static(job->inner)))
        fail(alg->ctx, "%s: with F2 strides, both must be static", failure(job, false));
    job->has_matrix =
        job->is_xor && !job->axes->unit && try_bit_matrix(alg, job->outer, &job->matrix);
    // The matrix runs on along the last mode that moves, which a mode of size 1 may follow.
    if (job->has_matrix && job->digits.count &&
        sym_is(job->digits.items[job->digits.count - 1].extent, 1))
        job->has_matrix = is_power_of_two(tree_size(alg, job->outer).constant);
}

Tree compose_layouts(Algebra *alg, Tree outer, Tree inner, const char *remark) {
    Composition job;
    job.remark = remark;
    job.alg = alg;
    job.outer = outer;
    job.inner = inner;
    Modes leaves;
    flat_modes(alg, inner->layout.shape, inner->layout.stride, &leaves);
    prepare(&job, &leaves);
    EXPLAIN(alg, 1, "compose %s with %s", tree_string(alg, outer), tree_string(alg, inner));
    if (job.digits.count < leaf_count(outer->layout.shape) && !job.axes->unit)
        EXPLAIN(alg, 0, "the first coalesces to %s",
                tree_string(alg, modes_to_layout(alg, &job.digits)));
    Tree result;
    if (modes_are_empty(&leaves)) {
        for (Mode *leaf = leaves.items; leaf < leaves.items + leaves.count; leaf++)
            leaf->stride = outer_at(&job, leaf->stride);
        result = tree_unflatten(alg, modes_to_layout(alg, &leaves), inner);
    } else {
        Tree shape;
        Tree stride;
        compose_modes(&job, inner->layout.shape, inner->layout.stride, &shape, &stride);
        check_carries(&job);
        result = unchecked_layout(alg, shape, stride);
    }
    EXPLAIN(alg, -1, "= %s", tree_string(alg, result));
    return result;
}
