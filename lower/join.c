// Joins a thread's accesses to neighbouring elements into one vector.
//
// LLVM could do this, but then the warnings and the report would describe accesses that are never
// made. A vector is read where its first element was, and written where its last was.
#include "lower/expand.h"

#include "algebra/integer.h"

enum { WINDOW = 512, MOST_PARTS = VECTOR_BITS / 8, MOST_PASSED = 64 };

typedef struct {
    int count;
    int parts[MOST_PARTS]; // positions in the region, in order of address
    const Reg *values;     // of a read, once it is built
} Join;

static bool is_access(const Op *op) {
    return (op->kind == OP_READ || op->kind == OP_WRITE) &&
           op->access.place.memory->space != SPACE_REGISTERS;
}

static int moved_count(const Op *op) {
    return op->kind == OP_READ ? op->result->count : op->inputs.items[0]->count;
}

// Lowering has already made a collective's vectors as wide as they can be.
static bool is_element(const Op *op) {
    Type type = op->access.place.type;
    return is_access(op) && !op->access.adds && moved_count(op) == 1 && type->bits >= 8 &&
           type != TYPE(BOOL) && !(op->part_of && op->part_of->op);
}

static bool has_same_base(Place a, Place b) {
    return a.memory == b.memory && a.type == b.type && a.offset.rest == b.offset.rest;
}

static bool is_alike(const Op *a, const Op *b) {
    if (a->kind != b->kind || !is_element(b) || a->part_of != b->part_of ||
        !has_same_base(a->access.place, b->access.place) ||
        !sym_same(a->access.guard, b->access.guard))
        return false;
    const Reg *fills[] = {a->inputs.items[0], b->inputs.items[0]};
    return a->kind == OP_WRITE ||
           (!fills[0]->id && !fills[1]->id && fills[0]->bits == fills[1]->bits);
}

static bool must_stay_in_order(const Op *a, const Op *b) {
    Place x = a->access.place;
    Place y = b->access.place;
    if ((a->kind == OP_READ && b->kind == OP_READ) || x.memory->space != y.memory->space ||
        x.memory->is_constant || y.memory->is_constant)
        return false;
    if (has_same_base(x, y))
        return (Wide)x.offset.constant < (Wide)y.offset.constant + moved_count(b) &&
               (Wide)y.offset.constant < (Wide)x.offset.constant + moved_count(a);
    return x.memory == y.memory || x.memory->space == SPACE_GLOBAL;
}

static bool ends_window(const Op *op) {
    return op->body.count || op->otherwise.count || op->kind == OP_EXIT ||
           (op->kind == OP_ASM && !op->assembly.is_pure);
}

// Looks for the elements from offset `first` on. What is joined already moves as a whole.
static bool find_parts(Region region, Join **joins, int seed, int64_t first, Join *join) {
    const Op *op = region.items[seed];
    const Op *passed[MOST_PASSED]; // what a part would be moved over, or for writes, the parts
    int passed_count = 0;
    int found = 0;
    for (int i = 0; i < join->count; i++)
        join->parts[i] = -1;
    for (int i = seed; i < region.count && i < seed + WINDOW && found < join->count; i++) {
        const Op *other = region.items[i];
        if (ends_window(other) || passed_count + MOST_PARTS > MOST_PASSED)
            return false;
        if (!is_access(other))
            continue;
        Wide slot = (Wide)other->access.place.offset.constant - first;
        bool is_part = !joins[i] && is_alike(op, other) && slot >= 0 && slot < join->count &&
                       join->parts[slot] < 0;
        bool is_checked = is_part == (op->kind == OP_READ);
        for (int k = 0; k < (joins[i] ? joins[i]->count : 1); k++) {
            const Op *moved = joins[i] ? region.items[joins[i]->parts[k]] : other;
            for (int j = 0; is_checked && j < passed_count; j++)
                if (must_stay_in_order(passed[j], moved))
                    return false;
            if (!is_checked && moved->kind == OP_WRITE)
                passed[passed_count++] = moved;
        }
        if (is_part) {
            join->parts[slot] = i;
            found++;
        }
    }
    return found == join->count;
}

static void plan_join(Expander *x, Region region, Join **joins, int seed) {
    Place place = region.items[seed]->access.place;
    int bytes = place.type->bits / 8;
    Sym address = place_address(x->alg, place);
    int64_t alignment = sym_divisor(x->alg, (Sym){0, address.rest});
    for (int count = VECTOR_BITS / place.type->bits; count > 1; count /= 2) {
        Join join = {.count = count};
        int64_t lead = floor_mod(address.constant, (int64_t)count * bytes) / bytes;
        if (alignment % ((int64_t)count * bytes) || place.offset.constant < INT64_MIN + lead ||
            !find_parts(region, joins, seed, place.offset.constant - lead, &join))
            continue;
        Join *kept = CLONE(x->ctx, Join, &join);
        for (int i = 0; i < count; i++)
            joins[join.parts[i]] = kept;
        return;
    }
}

static void build_part_of_join(Expander *x, Region region, Join *join, int position) {
    const Op *op = region.items[position];
    Place place = region.items[join->parts[0]]->access.place;
    Regs values = {0};
    int slot = 0;
    bool is_last = true;
    for (int i = 0; i < join->count; i++) {
        PUSH(x->ctx, values, region.items[join->parts[i]]->inputs.items[0]);
        slot = join->parts[i] == position ? i : slot;
        is_last &= join->parts[i] <= position;
    }
    if (op->kind == OP_WRITE) {
        if (is_last)
            build_write(x->b, place, build_join(x->b, values), op->access.guard);
        return;
    }
    if (!join->values)
        join->values = build_read(x->b, place, join->count, op->access.guard, op->inputs.items[0]);
    build_alias(x, op->result, build_part(x->b, join->values, slot, 1));
}

void join_accesses(Expander *x, Region *region) {
    Region source = *region;
    Join **joins = NULL;
    for (int i = 0; i < source.count; i++) {
        Op *op = source.items[i];
        join_accesses(x, &op->body);
        join_accesses(x, &op->otherwise);
        if (!is_element(op) || sym_is(op->access.guard, 0))
            continue;
        if (!joins)
            joins = NEW_ARRAY(x->ctx, Join *, source.count);
        if (!joins[i])
            plan_join(x, source, joins, i);
    }
    if (!joins)
        return;
    *region = (Region){0};
    x->b->region = region;
    for (int i = 0; i < source.count; i++) {
        x->ctx->where = source.items[i]->where;
        x->b->collective = source.items[i]->part_of;
        if (joins[i])
            build_part_of_join(x, source, joins[i], i);
        else
            PUSH(x->ctx, *region, source.items[i]);
    }
}
