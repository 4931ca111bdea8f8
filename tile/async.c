// Follows what the asynchronous units may still be doing at each point of a kernel.
//
// An accumulator may be in flight: touching it then is an error, and the wait that covers it must
// name it, so that no read moves above that wait. And shared memory that TMA or wgmma also reach
// may hold writes that they cannot see yet: the next barrier then needs a fence.
#include "tile/ir.h"

#include <limits.h>

enum { SETTLED = INT_MAX, OLDEST = 100 };

typedef struct {
    // For each accumulator, the fewest commits that can have followed its last gemm_async.
    int *commits;
    bool has_unfenced_writes;
} State;

typedef struct {
    Context *ctx;
    Memories accumulators;
    bool has_async_copies; // copy_async feeds the asynchronous units; it writes at its wait
    State *at_exit;        // by label
} Tracker;

// Also the state of a point that is never reached.
static State settled(const Tracker *t) {
    State state = {NEW_ARRAY(t->ctx, int, t->accumulators.count), false};
    for (int i = 0; i < t->accumulators.count; i++)
        state.commits[i] = SETTLED;
    return state;
}

// Gives whether `into` changed.
static bool merge(const Tracker *t, State *into, State from) {
    bool has_changed = from.has_unfenced_writes && !into->has_unfenced_writes;
    into->has_unfenced_writes |= from.has_unfenced_writes;
    for (int i = 0; i < t->accumulators.count; i++)
        if (from.commits[i] < into->commits[i]) {
            into->commits[i] = from.commits[i];
            has_changed = true;
        }
    return has_changed;
}

static State copy_of(const Tracker *t, State state) {
    State copy = settled(t);
    merge(t, &copy, state);
    return copy;
}

static int position(Memories memories, const Memory *memory) {
    for (int i = 0; i < memories.count; i++)
        if (memories.items[i] == memory)
            return i;
    return -1;
}

static void check_access(const Tracker *t, const State *state, const Op *op) {
    const Memory *memory = op->access.place.memory;
    int index = position(t->accumulators, memory);
    if (index < 0 || state->commits[index] == SETTLED)
        return;
    t->ctx->where = op->where;
    fail(t->ctx, "'%s' is used while a gemm_async may still be adding to it\n%s", memory->name,
         state->commits[index]
             ? format(t->ctx, "call wait_gemms(%d) first", state->commits[index] - 1)
             : "call commit_gemms() and wait_gemms(0) first");
}

static void track_wait(const Tracker *t, State *state, Op *op) {
    for (int i = 0; i < t->accumulators.count; i++) {
        if (state->commits[i] == SETTLED || state->commits[i] <= op->wait.pending)
            continue;
        state->commits[i] = SETTLED;
        if (position(op->wait.completed, t->accumulators.items[i]) < 0)
            PUSH(t->ctx, op->wait.completed, t->accumulators.items[i]);
    }
}

static bool writes_unfenced(const Op *op) {
    switch (op->kind) {
    case OP_WRITE: return op->access.place.memory->is_async;
    case OP_STORE:
    case OP_COPY_ASYNC: return op->copy.destination->place.memory->is_async;
    case OP_ASM:
        for (int i = 0; i < op->assembly.operands.count; i++)
            if (!op->assembly.operands.items[i].reg &&
                op->assembly.operands.items[i].place.memory->is_async)
                return true;
        return false;
    default: return false;
    }
}

static void track_region(Tracker *t, State *state, Region region);

static void track_loop(Tracker *t, State *state, const Op *op) {
    for (bool has_changed = true; has_changed;) {
        State turn = copy_of(t, *state);
        track_region(t, &turn, op->body);
        has_changed = merge(t, state, turn);
    }
    if (op->kind == OP_LOOP)
        *state = settled(t);
}

static void track_op(Tracker *t, State *state, Op *op) {
    state->has_unfenced_writes |= writes_unfenced(op);
    switch (op->kind) {
    case OP_READ:
    case OP_WRITE: check_access(t, state, op); break;
    case OP_GEMM_ASYNC: state->commits[position(t->accumulators, op->gemm.accumulator)] = 0; break;
    case OP_COMMIT_GEMMS:
        for (int i = 0; i < t->accumulators.count; i++)
            state->commits[i] += state->commits[i] < OLDEST;
        break;
    case OP_WAIT_GEMMS: track_wait(t, state, op); break;

    case OP_WAIT_COPIES: state->has_unfenced_writes |= t->has_async_copies; break;
    case OP_FENCE:
    case OP_SYNC:
        op->sync.fences |= state->has_unfenced_writes;
        state->has_unfenced_writes = false;
        break;
    case OP_IF: {
        State otherwise = copy_of(t, *state);
        track_region(t, state, op->body);
        track_region(t, &otherwise, op->otherwise);
        merge(t, state, otherwise);
        break;
    }
    case OP_FOR:
    case OP_LOOP: track_loop(t, state, op); break;
    case OP_BLOCK:
        t->at_exit[op->label] = settled(t);
        track_region(t, state, op->body);
        merge(t, state, t->at_exit[op->label]);
        break;
    case OP_EXIT:
        merge(t, &t->at_exit[op->label], *state);
        *state = settled(t);
        break;
    default: break;
    }
}

static void track_region(Tracker *t, State *state, Region region) {
    for (int i = 0; i < region.count; i++)
        track_op(t, state, region.items[i]);
}

static void survey_region(Tracker *t, Region region) {
    for (int i = 0; i < region.count; i++) {
        const Op *op = region.items[i];
        if (op->kind == OP_GEMM_ASYNC && position(t->accumulators, op->gemm.accumulator) < 0)
            PUSH(t->ctx, t->accumulators, op->gemm.accumulator);
        t->has_async_copies |= op->kind == OP_COPY_ASYNC && writes_unfenced(op);
        survey_region(t, op->body);
        survey_region(t, op->otherwise);
    }
}

void kernel_track_async(Context *ctx, Kernel *kernel) {
    bool has_async = false;
    for (int i = 0; i < kernel->memories.count; i++)
        has_async |= kernel->memories.items[i]->is_async;
    if (!has_async)
        return;
    Tracker tracker = {ctx, .at_exit = NEW_ARRAY(ctx, State, kernel->label_count + 1)};
    survey_region(&tracker, kernel->body);
    kernel->has_async_gemms = tracker.accumulators.count > 0;
    State state = settled(&tracker);
    track_region(&tracker, &state, kernel->body);
}
