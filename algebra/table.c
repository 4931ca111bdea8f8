// Static layouts as tables of numbers, the layout of a table, and the range of a layout's offsets.
#include "algebra/modes.h"

#include <stdlib.h>

int64_t static_size(Algebra *alg, Tree layout, const char *purpose) {
    require_layout(alg, layout, purpose);
    if (!tree_is_static(layout))
        fail(alg->ctx, "%s needs a static layout, but %s has run-time parts", purpose,
             tree_string(alg, layout));
    return tree_size(alg, layout).constant;
}

static int64_t number_of(Algebra *alg, Tree layout, Stride offset) {
    if (is_coordinate(offset))
        fail(alg->ctx, "%s gives coordinates, where numbers are needed", tree_string(alg, layout));
    return offset.value.constant;
}

static int64_t shifted(Algebra *alg, Tree offset, int64_t value) {
    if (offset->kind == TREE_F2)
        return value ^ (int64_t)offset->f2;
    return plus(alg, sym_static(number_of(alg, offset, stride_of(offset))), sym_static(value))
        .constant;
}

int64_t swizzled(Tree swizzle, int64_t value) {
    const int shift = swizzle->swizzle.shift;
    const uint64_t mask = swizzle_mask(swizzle->swizzle.bits, swizzle->swizzle.base, shift);
    return value ^ (int64_t)shift_down((uint64_t)value & mask, shift);
}

static bool passes_coordinates(Algebra *alg, Tree composed) {
    Tree inner = composed->composed.inner;
    inner = inner->kind == TREE_COMPOSED ? inner->composed.outer : inner;
    if (inner->kind != TREE_LAYOUT)
        return false;
    Modes modes;
    flat_modes(alg, inner->layout.shape, inner->layout.stride, &modes);
    return modes_kind(&modes) == TREE_BASIS || composed->composed.offset->kind == TREE_BASIS;
}

int64_t number_at(Algebra *alg, Tree function, int64_t index) {
    if (function->kind == TREE_SWIZZLE)
        return swizzled(function, index);
    if (function->kind == TREE_LAYOUT) {
        Modes modes;
        flat_modes(alg, function->layout.shape, function->layout.stride, &modes);
        return number_of(alg, function, modes_at(alg, modes.count, modes.items, sym_static(index)));
    }
    if (passes_coordinates(alg, function))
        return number_of(
            alg, function,
            tuple_to_stride(alg, layout_apply(alg, function, tree_static(alg, index))));
    const int64_t inner = number_at(alg, function->composed.inner, index);
    return number_at(alg, function->composed.outer, shifted(alg, function->composed.offset, inner));
}

static void fill_plain(Algebra *alg, Tree layout, int64_t *offsets) {
    Modes modes;
    coalesced_modes(alg, layout, INSIDE_ONLY, &modes);
    int64_t filled = 1;
    for (const Mode *mode = modes.items; mode < modes.items + modes.count; mode++) {
        for (int64_t step = 1; step < mode->extent.constant; step++) {
            const Stride shift = stride_times(alg, mode->stride, sym_static(step));
            const Sym by = sym_static(number_of(alg, layout, shift));
            for (int64_t i = 0; i < filled; i++)
                offsets[step * filled + i] = is_f2(shift)
                                                 ? offsets[i] ^ by.constant
                                                 : plus(alg, sym_static(offsets[i]), by).constant;
        }
        filled *= mode->extent.constant;
    }
}

static void fill(Algebra *alg, Tree layout, Table table) {
    if (layout->kind == TREE_LAYOUT) {
        fill_plain(alg, layout, table.offsets);
    } else if (passes_coordinates(alg, layout)) {
        for (int64_t i = 0; i < table.count; i++)
            table.offsets[i] = number_at(alg, layout, i);
    } else {
        fill(alg, layout->composed.inner, table);
        for (int64_t i = 0; i < table.count; i++)
            table.offsets[i] = number_at(alg, layout->composed.outer,
                                         shifted(alg, layout->composed.offset, table.offsets[i]));
    }
}

Table layout_table(Algebra *alg, Tree layout, const char *purpose) {
    const int64_t count = static_size(alg, layout, purpose);
    if (count > MAX_ENUMERATED)
        fail_limit(alg->ctx,
                   "%s would have to list the %" PRId64 " offsets of %s, more than the limit, %d",
                   purpose, count, tree_string(alg, layout), MAX_ENUMERATED);
    const Table table = {count, NEW_ARRAY(alg->ctx, int64_t, count)};
    if (count > 0)
        fill(alg, layout, table);
    return table;
}

static int compare_numbers(const void *first, const void *second) {
    const int64_t a = *(const int64_t *)first;
    const int64_t b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

Table distinct_offsets(Table table) {
    qsort(table.offsets, (size_t)table.count, sizeof *table.offsets, compare_numbers);
    int64_t count = 0;
    for (int64_t i = 0; i < table.count; i++)
        if (count == 0 || table.offsets[i] != table.offsets[count - 1])
            table.offsets[count++] = table.offsets[i];
    return (Table){count, table.offsets};
}

Tree tuple_of_numbers(Algebra *alg, int64_t count, const int64_t *numbers) {
    Tree tuple;
    Tree *items = begin_tuple(alg, (int)count, &tuple);
    for (int64_t i = 0; i < count; i++)
        items[i] = tree_static(alg, numbers[i]);
    return finish_tuple(alg, tuple);
}

static Wide multiple_of(Algebra *alg, int64_t stride, int64_t count, bool is_xor) {
    if (!is_xor)
        return (Wide)stride * count;
    if (stride < 0 || bit_length((uint64_t)stride) + bit_length((uint64_t)count) > 64)
        return -1;
    return (Wide)carryless_product(alg, (uint64_t)count, (uint64_t)stride);
}

bool fit_table(Algebra *alg, Table table, bool is_xor, Modes *modes, int64_t *misfit) {
    const int64_t *offsets = table.offsets;
    modes->count = 0;
    *misfit = 0;
    if (offsets[0] != 0)
        return false;
    for (int64_t step = 1, run; step < table.count; step *= run) {
        const int64_t stride = offsets[step];
        for (run = 1; run * step < table.count &&
                      offsets[run * step] == multiple_of(alg, stride, run, is_xor);)
            run++;
        *misfit = run * step;
        if (run == 1 || table.count % (run * step))
            return false;
        for (int64_t i = step; i < run * step; i++) {
            const int64_t low = offsets[i % step];
            const int64_t high = offsets[i - i % step];
            *misfit = i;
            if (offsets[i] != (is_xor ? low ^ high : (Wide)low + high))
                return false;
        }
        push_mode(alg, modes, sym_static(run),
                  is_xor ? f2_stride(sym_static(stride)) : static_stride(stride));
    }
    return true;
}

// The sum of what each mode adds at its lowest or highest.
static Sym extreme_offset(Algebra *alg, const Modes *modes, bool wants_high) {
    Sym sum = sym_static(0);
    for (const Mode *mode = modes->items; mode < modes->items + modes->count; mode++) {
        const Sym step = (wants_high ? sym_max : sym_min)(alg, mode->stride.value, sym_static(0));
        sum = plus(alg, sum, times(alg, less_one(alg, mode->extent), step));
    }
    return sum;
}

int64_t swizzle_block(Tree swizzle) {
    const int bits = swizzle->swizzle.bits;
    return bits ? (int64_t)1 << (swizzle->swizzle.base + bits + max64(-swizzle->swizzle.shift, 0))
                : 1;
}

static bool is_compact(Algebra *alg, Tree layout) {
    return sym_same(tree_size(alg, right_inverse(alg, layout)), tree_size(alg, layout));
}

// The image must be whole blocks: some modes fill the first ones, and the rest step by blocks.
bool keeps_inner_image(Algebra *alg, Tree layout) {
    for (Tree inner = layout_innermost(layout); layout != inner; layout = layout->composed.inner) {
        Modes modes;
        coalesced_modes(alg, inner, INSIDE_ONLY, &modes);
        if (layout->composed.outer->kind != TREE_SWIZZLE ||
            !is_zero(stride_of(layout->composed.offset)) || modes_kind(&modes) != TREE_INTEGER)
            return false;
        const Sym block = sym_static(swizzle_block(layout->composed.outer));
        for (Mode *mode = modes.items; mode < modes.items + modes.count; mode++)
            if (sym_known_multiple(alg, mode->stride.value, block))
                mode->extent = sym_static(1);
        Tree low = modes_to_layout(alg, &modes);
        if (!is_compact(alg, low) || !sym_known_multiple(alg, tree_size(alg, low), block))
            return false;
    }
    return true;
}

Range layout_range(Algebra *alg, Tree layout) {
    Modes modes;
    Tree inner = layout_innermost(layout);
    coalesced_modes(alg, inner, INSIDE_ONLY, &modes);
    if (modes_are_empty(&modes))
        return (Range){0, -1};
    if (layout == inner && modes_kind(&modes) == TREE_INTEGER && tree_is_static(layout))
        return (Range){extreme_offset(alg, &modes, false).constant,
                       extreme_offset(alg, &modes, true).constant};
    const int64_t size = static_size(alg, layout, "the range of a swizzled layout");
    if (layout != inner && keeps_inner_image(alg, layout))
        return layout_range(alg, inner);
    BitMatrix matrix;
    Range range = {0, 0};
    if (is_power_of_two(size) && try_bit_matrix(alg, layout, &matrix)) {
        BitBasis basis = {0};
        for (int i = 0; i < trailing_zeros((uint64_t)size); i++)
            basis_insert(&basis, matrix.columns[i], 0);
        for (int bit = 62; bit >= 0; bit--)
            range.high = max64(range.high, range.high ^ (int64_t)basis.vectors[bit]);
        return range;
    }
    const Table table = layout_table(alg, layout, "finding the largest offset");
    range = (Range){INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < table.count; i++)
        range = (Range){min64(range.low, table.offsets[i]), max64(range.high, table.offsets[i])};
    return range;
}

static Tree coshape_of_modes(Algebra *alg, const Modes *modes, Tree profile) {
    if (profile->kind != TREE_TUPLE) {
        const Sym span =
            sym_sub(alg, extreme_offset(alg, modes, true), extreme_offset(alg, modes, false));
        return tree_integer(alg, modes_are_empty(modes) ? sym_static(0)
                                                        : plus(alg, span, sym_static(1)));
    }
    Tree tuple;
    Tree *items = begin_tuple(alg, profile->tuple.count, &tuple);
    Modes *along = CLONE(alg->ctx, Modes, modes);
    for (int axis = 0; axis < profile->tuple.count; axis++) {
        for (int i = 0; i < modes->count; i++)
            along->items[i].stride = stride_on_axis(modes->items[i].stride, axis);
        items[axis] = coshape_of_modes(alg, along, profile->tuple.items[axis]);
    }
    return finish_tuple(alg, tuple);
}

Tree layout_coshape(Algebra *alg, Tree layout) {
    Modes modes;
    Tree inner = inner_layout(alg, layout, "cosize");
    coalesced_modes(alg, inner, INSIDE_ONLY, &modes);
    if (layout == inner && modes_kind(&modes) != TREE_F2)
        return coshape_of_modes(alg, &modes, codomain_profile(alg, layout->layout.stride));
    if (layout != inner && keeps_inner_image(alg, layout))
        return layout_coshape(alg, inner);
    const Range range = layout_range(alg, layout);
    return tree_integer(
        alg, plus(alg, sym_sub(alg, sym_static(range.high), sym_static(range.low)), sym_static(1)));
}

Sym layout_cosize(Algebra *alg, Tree layout) {
    return tree_size(alg, layout_coshape(alg, layout));
}
