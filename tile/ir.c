// Builds tile IR.
#include "tile/ir.h"

enum { OPERATION_LIMIT = 1000000 };

const Reg *constant_new(Context *ctx, Type type, uint64_t bits) {
    return CLONE(ctx, Reg, (&(Reg){.type = type, .count = 1, .bits = bits}));
}

const Reg *reg_new(Builder *b, Type type, int count) {
    return CLONE(b->ctx, Reg, (&(Reg){.type = type, .count = count, .id = ++b->kernel->reg_count}));
}

Memory *memory_new(Builder *b, Memory memory) {
    memory.id = b->kernel->memories.count;
    memory.where = b->ctx->where;
    Memory *made = CLONE(b->ctx, Memory, &memory);
    PUSH(b->ctx, b->kernel->memories, made);
    return made;
}

bool is_unknown_at_launch(const Atom *variable, void *unused) {
    (void)unused;
    const Origin *origin = variable->owner;
    return !origin || !origin->in_record;
}

Place place_in(Memory *memory, int64_t offset) {
    return (Place){memory, memory->type, sym_static(offset)};
}

Collective *collective_open(Builder *b, Collective collective) {
    Collective *outer = b->collective;
    if (!outer)
        b->collective = CLONE(b->ctx, Collective, &collective);
    return outer;
}

Op *build(Builder *b, Op op) {
    if (++b->op_count > OPERATION_LIMIT)
        fail_limit(b->ctx, "the kernel unrolls to more operations than the limit, %d",
                   OPERATION_LIMIT);
    op.where = b->ctx->where;
    op.part_of = b->collective;
    Op *built = CLONE(b->ctx, Op, &op);
    PUSH(b->ctx, *b->region, built);
    return built;
}

const Reg *build_value(Builder *b, Op op, int input_count, const Reg *const *inputs) {
    for (int i = 0; i < input_count; i++)
        PUSH(b->ctx, op.inputs, inputs[i]);
    return build(b, op)->result;
}

const Reg *build_from_int(Builder *b, Type type, Sym integer) {
    if (sym_is_static(integer))
        return constant_new(b->ctx, type, encode_integer(type, integer.constant));
    return build(b, (Op){OP_FROM_INT, .result = reg_new(b, type, 1), .integer = integer})->result;
}

const Reg *build_compute(Builder *b, Computation computation, Type type, int input_count,
                         const Reg *const *inputs) {
    int count = 1;
    for (int i = 0; i < input_count; i++)
        if (inputs[i]->count > count)
            count = inputs[i]->count;
    if (computation == COMPUTE_BITCAST)
        count = count * inputs[0]->type->bits / type->bits;
    Op op = {OP_COMPUTE, .result = reg_new(b, type, count), .computation = computation};
    return build_value(b, op, input_count, inputs);
}

const Reg *build_pick(Builder *b, Regs inputs, int count, const int *picks) {
    bool is_unchanged = inputs.items[0]->count == count;
    for (int i = 0; i < count && is_unchanged; i++)
        is_unchanged = picks[i] == i;
    if (is_unchanged)
        return inputs.items[0];
    Op op = {OP_PICK, .result = reg_new(b, inputs.items[0]->type, count), .inputs = inputs,
             .picks = duplicate(b->ctx, picks, (size_t)count, sizeof *picks)};
    return build(b, op)->result;
}

const Reg *pick_source(const Op *pick, int index, PickCursor *cursor, int *position) {
    int wanted = pick->picks[index];
    if (wanted < cursor->first)
        *cursor = (PickCursor){0};
    while (wanted >= cursor->first + pick->inputs.items[cursor->input]->count)
        cursor->first += pick->inputs.items[cursor->input++]->count;
    *position = wanted - cursor->first;
    return pick->inputs.items[cursor->input];
}

const Reg *build_pick_from(Builder *b, const Reg *input, int count, const int *picks) {
    Regs inputs = {0};
    PUSH(b->ctx, inputs, input);
    return build_pick(b, inputs, count, input->count == 1 ? NEW_ARRAY(b->ctx, int, count) : picks);
}

const Reg *build_join(Builder *b, Regs parts) {
    int count = 0;
    for (int i = 0; i < parts.count; i++)
        count += parts.items[i]->count;
    int *picks = NEW_ARRAY(b->ctx, int, count);
    for (int i = 0; i < count; i++)
        picks[i] = i;
    return build_pick(b, parts, count, picks);
}

const Reg *build_part(Builder *b, const Reg *input, int first, int count) {
    int *picks = NEW_ARRAY(b->ctx, int, count);
    for (int i = 0; i < count; i++)
        picks[i] = first + i;
    return build_pick_from(b, input, count, picks);
}

static void note_access(Place place) {
    place.memory->is_indexed |= !sym_is_static(place.offset) || place.type != place.memory->type;
}

const Reg *build_read(Builder *b, Place place, int count, Sym guard, const Reg *fill) {
    if (!fill)
        fill = constant_new(b->ctx, place.type, 0);
    if (sym_is(guard, 0))
        return build_part(b, fill, 0, count);
    note_access(place);
    place.memory->is_read = true;
    Op op = {OP_READ, .result = reg_new(b, place.type, count), .access = {place, guard, false}};
    return build_value(b, op, 1, &fill);
}

Op *build_write(Builder *b, Place place, const Reg *value, Sym guard) {
    if (!sym_is(guard, 0))
        note_access(place);
    Op op = {OP_WRITE, .access = {place, guard, false}};
    PUSH(b->ctx, op.inputs, value);
    return build(b, op);
}

Memory *registers_new(Builder *b, const char *name, Type type, int count) {
    return memory_new(b, (Memory){SPACE_REGISTERS, .name = name, .type = type, .is_writable = true,
                                  .count = count});
}

const Reg *build_get(Builder *b, Memory *registers) {
    return build_read(b, place_in(registers, 0), (int)registers->count, sym_static(1), NULL);
}

void build_set(Builder *b, Memory *registers, const Reg *value) {
    if (value->count != registers->count)
        value = build_part(b, value, 0, (int)registers->count);
    build_write(b, place_in(registers, 0), value, sym_static(1));
}

Sym place_address(Algebra *alg, Place place) {
    Sym bytes = place.type->bits < 8 ? sym_div(alg, place.offset, sym_static(8 / place.type->bits))
                                     : sym_mul(alg, place.offset, sym_static(place.type->bits / 8));
    return sym_add(alg, place.memory->address, bytes);
}

Sym margins_hold(Algebra *alg, Syms margins) {
    Sym condition = sym_static(1);
    for (int i = 0; i < margins.count; i++)
        condition = sym_and(alg, condition, sym_less_equal(alg, sym_static(0), margins.items[i]));
    return condition;
}

int kernel_assume_facts(Algebra *alg, const Kernel *kernel) {
    int fact_count = sym_fact_count(alg);
    for (int i = 0; i < kernel->facts.count; i++)
        sym_assume(alg, kernel->facts.items[i]);
    return fact_count;
}
