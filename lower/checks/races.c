// Finds two accesses to a byte of shared memory that no barrier or wait puts in order.
//
// Time counts operations. Each word remembers its last write and two reads, and each warp knows up
// to what time it has heard from every other. Synchronisation that is not followed here (named
// barriers, mbarriers, atomics, any unknown PTX) is "foreign", and is taken to order whatever it
// could: a race needs two threads whose last foreign operation was one and the same.
#include "lower/checks/checks.h"

#include "algebra/integer.h"
#include "support/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES_KEPT = 16, MOST_SHARED_BYTES = 1 << 20 };

typedef struct {
    int32_t time; // 0 for none
    uint16_t thread;
    uint8_t bytes; // a bit for each
    uint8_t kind;
} Touch;

typedef struct {
    Touch write, reads[2];
} Word;

typedef struct {
    uint64_t foreign_key;
    int32_t foreign_time;
    int32_t commits[BATCHES_KEPT]; // the times of its latest batches, latest first
    int32_t copied;                // its asynchronous copies before this time are complete
    int32_t published;             // and those before this one were so at its last barrier
} Thread;

struct Races {
    Warnings *warnings;
    Walk *walk;
    LIST(const Op *) ops; // by time
    int32_t settled;      // earlier touches, other than copies, are ordered before all to come
    int32_t known_since;  // earlier touches are forgotten
    Word *words;
    Thread *threads;
    int32_t heard[MOST_WARPS][MOST_WARPS]; // [listener][speaker]
    bool has_found;                        // in this operation
};

static int32_t now(const Races *races) {
    return races->ops.count - 1;
}

Races *races_new(Warnings *warnings, Walk *walk) {
    const Kernel *kernel = walk->values.kernel;
    Races *races = NEW(warnings->ctx, Races);
    *races = (Races){warnings, walk, .settled = 1, .known_since = 1};
    if (kernel->shared_bytes && kernel->shared_bytes <= MOST_SHARED_BYTES)
        races->words =
            NEW_ARRAY(warnings->ctx, Word, ceiling_div(kernel->shared_bytes, BANK_BYTES));
    races->threads = NEW_ARRAY(warnings->ctx, Thread, kernel->threads);
    PUSH(warnings->ctx, races->ops, NULL);
    return races;
}

// What is left out may hold any synchronisation.
void races_forget(Races *races) {
    races->settled = races->known_since = races->ops.count;
}

static void follow_barrier(Races *races, int start, int size) {
    int end = (int)min64(start + size, races->walk->values.kernel->threads);
    int first = start / WARP_SIZE;
    int last = (end - 1) / WARP_SIZE;
    if (size == races->walk->values.kernel->threads)
        races->settled = now(races);
    for (int speaker = 0; speaker < races->walk->warp_count; speaker++) {
        int32_t time = speaker >= first && speaker <= last ? now(races) : 0;
        for (int listener = first; listener <= last; listener++)
            time = (int32_t)max64(time, races->heard[listener][speaker]);
        for (int listener = first; listener <= last; listener++)
            races->heard[listener][speaker] = time;
    }
    // Each thread now has whatever any of them got by foreign means.
    Thread *threads = races->threads;
    bool keys_differ = false;
    int32_t foreign_time = 0;
    for (int i = start; i < end; i++) {
        keys_differ |= threads[i].foreign_key != threads[start].foreign_key;
        foreign_time = (int32_t)max64(foreign_time, threads[i].foreign_time);
    }
    for (int i = start; i < end; i++) {
        threads[i].published = threads[i].copied;
        threads[i].foreign_time = foreign_time;
        if (keys_differ)
            threads[i].foreign_key = unknown_from((uint64_t)now(races), (uint64_t)start);
    }
}

static void follow_sync(Races *races, const Group *group) {
    for (int warp = 0, end = 0; warp < races->walk->warp_count; warp++) {
        if (!races->walk->may.warps[warp] || warp * WARP_SIZE < end)
            continue;
        int start = (int)min64(max64(group_start(races->walk, group, warp * WARP_SIZE), 0),
                               (int64_t)warp * WARP_SIZE);
        end = start + group->size;
        follow_barrier(races, start, group->size);
    }
}

// Threads that name different barriers or phases have not done the same thing.
static void follow_foreign(Races *races, const Op *op) {
    Walk *walk = races->walk;
    int count = walk->values.kernel->threads;
    AsmOperands operands = op->kind == OP_ASM ? op->assembly.operands : (AsmOperands){0};
    for (int i = -1; i < operands.count; i++) {
        const AsmOperand *operand = i < 0 ? NULL : &operands.items[i];
        Lanes value = lanes_static(now(races));
        if (operand && (i < op->assembly.result_count || operand->is_vector))
            continue;
        if (operand)
            value = operand->reg ? reg_lanes(walk, operand->reg, 0)
                                 : lanes_of(&walk->values, operand->place.offset);
        for (int j = 0; j < count; j++) {
            Thread *thread = &races->threads[j];
            if (!mask_has(&walk->may, j))
                continue;
            thread->foreign_time = now(races);
            thread->foreign_key =
                unknown_from(operand ? thread->foreign_key : 0,
                             (uint64_t)lane_value(&value, j) + lane_unknown(&value, j));
        }
        walk->values.work += count;
    }
}

// `pending` is what a wait leaves in flight, or -1 for a commit.
static void follow_batch(Races *races, int64_t pending) {
    for (int i = 0; i < races->walk->values.kernel->threads; i++) {
        Thread *thread = &races->threads[i];
        if (!mask_has(&races->walk->may, i))
            continue;
        if (pending < 0) {
            memmove(thread->commits + 1, thread->commits, (BATCHES_KEPT - 1) * sizeof(int32_t));
            thread->commits[0] = now(races);
        } else {
            thread->copied =
                (int32_t)max64(thread->copied, thread->commits[min64(pending, BATCHES_KEPT - 1)]);
        }
    }
}

static bool is_matrix_access(const Op *op) {
    return is_instruction(op, "ldmatrix") || is_instruction(op, "stmatrix");
}

static bool is_in_flight(const Races *races, Touch touch) {
    return touch.kind == ACCESS_ASYNC_WRITE && touch.time > races->threads[touch.thread].copied;
}

static bool is_ordered(const Races *races, Touch earlier, int thread) {
    const Thread *other = &races->threads[earlier.thread];
    bool is_async = earlier.kind == ACCESS_ASYNC_WRITE;
    if (!is_async && races->heard[thread / WARP_SIZE][earlier.thread / WARP_SIZE] > earlier.time)
        return true;
    if (earlier.time < races->known_since || other->foreign_time >= earlier.time ||
        other->foreign_key != races->threads[thread].foreign_key)
        return true;
    if (is_in_flight(races, earlier))
        return false;
    if (is_async && earlier.time < other->published &&
        races->heard[thread / WARP_SIZE][earlier.thread / WARP_SIZE] > earlier.time)
        return true;
    // The lane that gives a matrix instruction an address is not the one whose data moves.
    return earlier.thread == thread || (earlier.thread / WARP_SIZE == thread / WARP_SIZE &&
                                        (is_matrix_access(races->ops.items[earlier.time]) ||
                                         is_matrix_access(races->ops.items[now(races)])));
}

// Two writes do no harm if they write the same, as they may when they are one statement.
static bool may_write_alike(const Op *a, const Op *b) {
    if (!span_compare(a->where.span, b->where.span))
        return true;
    if (a->kind != OP_WRITE || b->kind != OP_WRITE)
        return false;
    const Reg *x = a->inputs.items[0];
    const Reg *y = b->inputs.items[0];
    return x == y || (!x->id && !y->id && x->bits == y->bits);
}

static void report(Races *races, const Memory *memory, int64_t address, Touch earlier,
                   Touch later) {
    const Op *op = races->ops.items[later.time];
    const Op *other = races->ops.items[earlier.time];
    bool both_write = earlier.kind != ACCESS_READ && later.kind != ACCESS_READ;
    if (both_write && ((earlier.kind == ACCESS_ATOMIC && later.kind == ACCESS_ATOMIC) ||
                       may_write_alike(op, other)))
        return;
    races->has_found = true;
    if (warning_is_allowed(WARNING_RACE, &other->where))
        return;
    const Thread *owner = &races->threads[earlier.thread];
    const char *cure = "put a sync() between the two";
    if (is_in_flight(races, earlier))
        cure = earlier.time > owner->commits[0]
                   ? "that copy is in no batch yet: call commit_copies(), wait_copies(0) and sync()"
                   : "no wait_copies covers that copy yet: wait for it, and then sync()";
    else if (earlier.kind == ACCESS_ASYNC_WRITE)
        cure = "a thread waits only for its own copies: put a sync() after the wait_copies";
    warn(races->warnings, WARNING_RACE, &op->where,
         "this %s of '%s' races with the %s on %s\n"
         "thread %d %s offset %" PRId64 ", which thread %d %s\n%s",
         later.kind == ACCESS_READ ? "read" : "write", memory->name,
         earlier.kind == ACCESS_READ          ? "read"
         : earlier.kind == ACCESS_ASYNC_WRITE ? "copy"
                                              : "write",
         line_name(races->warnings->ctx, &other->where, &op->where), later.thread,
         later.kind == ACCESS_READ ? "reads" : "writes",
         (address - memory->address.constant) * 8 / memory->type->bits, earlier.thread,
         earlier.kind == ACCESS_READ ? "may not have read yet" : "may not have written yet", cure);
}

static void check_pair(Races *races, const Memory *memory, int64_t word, Touch earlier,
                       Touch later) {
    int common = earlier.bytes & later.bytes;
    if (common && !races->has_found && !is_ordered(races, earlier, later.thread))
        report(races, memory, word * BANK_BYTES + __builtin_ctz((unsigned)common), earlier, later);
}

static bool is_settled(const Races *races, Touch touch) {
    if (touch.kind == ACCESS_ASYNC_WRITE && touch.time >= races->known_since)
        return touch.time < races->settled && touch.time < races->threads[touch.thread].published;
    return touch.time < races->settled;
}

static void touch_word(Races *races, const Memory *memory, int64_t index, Touch touch) {
    Word *word = &races->words[index];
    if (!is_settled(races, word->write))
        check_pair(races, memory, index, word->write, touch);
    if (touch.kind == ACCESS_READ) {
        if (word->reads[0].thread != touch.thread)
            word->reads[1] = word->reads[0];
        word->reads[0] = touch;
        return;
    }
    for (int i = 0; i < 2 && word->reads[i].time >= races->settled; i++)
        check_pair(races, memory, index, word->reads[i], touch);
    word->write = touch;
}

void races_check_request(Races *races, const Access *access, int warp, const Request *request) {
    int words = (int)ceiling_div(access->bytes, BANK_BYTES);
    FOR_EACH_LANE (lane, races->words ? request->certain : 0) {
        int64_t address = request->addresses[lane];
        Touch touch = {now(races), (uint16_t)(warp * WARP_SIZE + (int)lane),
                       (uint8_t)(low_bits(access->bytes) << address % BANK_BYTES & 0xf),
                       (uint8_t)access->kind};
        for (int i = 0; i < words; i++)
            touch_word(races, access->place.memory, address / BANK_BYTES + i, touch);
    }
    races->walk->values.work += (int64_t)words * WARP_SIZE;
}

// Gives each thread some element of the view.
static Lanes scattered_offsets(Valuation *v, const View *view) {
    for (int mode = 0; mode < view->shape.rank; mode++) {
        Cell *axis = variable_cell(v, view->axes.at[mode]);
        for (int i = cell_prepare(v, axis, 1, &(Lanes){.varies = -1}, false) - 1; i >= 0; i--)
            axis->lanes.values[i] = (int64_t)(unknown_from((uint64_t)i, (uint64_t)mode) >> 8) %
                                    view->shape.extents[mode];
    }
    return lanes_of(v, view->place.offset);
}

// TMA and wgmma read a whole tile, of which this checks some elements. Which warps of wgmma read
// one is not worked out, but the writer's neighbour does if the writer does.
static void check_whole_tile(Races *races, const View *view, bool is_tma) {
    const Kernel *kernel = races->walk->values.kernel;
    const Memory *memory = view->place.memory;
    Lanes offset = scattered_offsets(&races->walk->values, view);
    if (offset.unknowns || offset.sources & FROM_ARGUMENTS)
        return;
    for (int i = 0; i < kernel->threads; i++) {
        int64_t element = lane_value(&offset, i) % MOST_SHARED_BYTES;
        int64_t address = memory->address.constant + element * view->place.type->bits / 8;
        if (!mask_has(&races->walk->must, i) || address < 0 || address >= kernel->shared_bytes)
            continue;
        Touch write = races->words[address / BANK_BYTES].write;
        Touch read = {now(races), (uint16_t)(is_tma ? i : write.thread ^ WARP_SIZE),
                      (uint8_t)(1 << address % BANK_BYTES), ACCESS_READ};
        if (read.thread < kernel->threads)
            check_pair(races, memory, address / BANK_BYTES, write, read);
    }
}

static void check_async_unit(Races *races, const Op *collective) {
    if (collective->kind == OP_TMA && collective->copy.tma->map->is_stored)
        check_whole_tile(races, collective->copy.source, true);
    for (int i = 0; i < 2 && collective->kind == OP_GEMM_ASYNC; i++) {
        const GemmOperand *operand = i ? collective->gemm.b : collective->gemm.a;
        if (operand->strips)
            check_whole_tile(races, operand->view, false);
    }
}

static bool orders_nothing(const Op *op) {
    static const char *const prefixes[] = {"mma.",        "shfl.",       "vote.",
                                           "redux.",      "match.",      "wgmma.",
                                           "fence.proxy", "setmaxnreg.", "cp.async.bulk.commit"};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (is_instruction(op, prefixes[i]))
            return true;
    return op->assembly.is_pure;
}

// PTX that reads or writes a flag, or adds to one, may be how threads signal.
static bool may_signal(const Op *op) {
    return op->kind == OP_ASM && !is_matrix_access(op) && !is_instruction(op, "cp.async.c");
}

void races_begin_op(Races *races, const Op *op, bool is_access) {
    if (!races->words || (!is_access && orders_nothing(op)))
        return;
    PUSH(races->warnings->ctx, races->ops, op);
    races->has_found = false;
    const Op *collective = op->part_of ? op->part_of->op : NULL;
    OpKind kind = collective ? collective->kind : OP_ASM;
    if (kind == OP_SYNC && !collective->sync.is_named)
        follow_sync(races, collective->group);
    else if (!is_access && (kind == OP_TMA || kind == OP_GEMM_ASYNC))
        check_async_unit(races, collective);
    else if (is_instruction(op, "cp.async.commit_group"))
        follow_batch(races, -1);
    else if (is_instruction(op, "cp.async.wait_group ") && !op->assembly.operands.count)
        follow_batch(races, max64(strtol(strrchr(op->assembly.text, ' '), NULL, 10), 0));
    else if (may_signal(op))
        follow_foreign(races, op);
}
