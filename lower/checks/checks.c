// Walks each kernel, and checks its accesses to shared memory for bounds and bank conflicts.
#include "lower/checks/checks.h"

#include "algebra/integer.h"
#include "lower/lower.h"
#include "lower/trace/launch.h"
#include "support/source.h"

#include <inttypes.h>

// In units of work, of which a millisecond does some hundred thousand.
enum { PATIENCE = 40000, BUDGET = 4000000 };

typedef struct {
    const Op *op;
    const Memory *memory;
    int64_t ways;
} Conflict;

typedef struct {
    Warnings *warnings;
    Races *races;
    LIST(Conflict) conflicts;
    BankUse *uses; // by memory, once a conflict is known
} Checker;

const char *line_name(Context *ctx, const Location *where, const Location *here) {
    Span span = user_location(where)->span;
    if (span.source == user_location(here)->span.source)
        return format(ctx, "line %d", span_position(span).line);
    return format(ctx, "%s:%d", span.source->name, span_position(span).line);
}

int group_start(Walk *walk, const Group *group, int thread) {
    Lanes number = lanes_of(&walk->values, group->thread);
    return thread - (int)lane_value(&number, thread);
}

// Drops the lanes that are outside the allocation.
static void check_bounds(Checker *checker, Walk *walk, const Op *op, const Access *access, int warp,
                         Request *request) {
    const Memory *memory = access->place.memory;
    int64_t size = ceiling_div(memory->count * memory->type->bits, 8);
    bool is_certain = !(request->sources | request->guard_sources | walk->control_sources);
    FOR_EACH_LANE (lane, request->certain) {
        int64_t offset = request->addresses[lane] - memory->address.constant;
        if (offset >= 0 && offset + request->sizes[lane] <= size)
            continue;
        request->certain &= ~(1U << lane);
        if (is_certain)
            warn(checker->warnings, WARNING_BOUNDS, &op->where,
                 "thread %d %s offset %" PRId64 " of '%s', which has %" PRId64 " elements\n"
                 "shared memory has no guard, so this reaches something else",
                 warp * WARP_SIZE + (int)lane, access->kind == ACCESS_READ ? "reads" : "writes",
                 floor_div(offset, max64(memory->type->bits / 8, 1)) *
                     max64(8 / memory->type->bits, 1),
                 memory->name, memory->count);
        is_certain = false;
    }
}

static void check_banks(Checker *checker, const Op *op, const Memory *memory,
                        const Request *request) {
    enum { MOST_CONFLICTS = 256 };
    int64_t ways = request_cost(request, request->certain, SPACE_SHARED).ways.low;
    // What the evaluator expands uses the compiler's own scratch memory.
    if (ways < 2 || (op->part_of && !op->part_of->op))
        return;
    Span span = user_location(&op->where)->span;
    for (int i = 0; i < checker->conflicts.count; i++) {
        Conflict *known = &checker->conflicts.items[i];
        if (known->memory == memory &&
            !span_compare(user_location(&known->op->where)->span, span)) {
            known->ways = max64(known->ways, ways);
            return;
        }
    }
    if (checker->conflicts.count < MOST_CONFLICTS)
        PUSH(checker->warnings->ctx, checker->conflicts, (Conflict){op, memory, ways});
}

static void check_op(Walk *walk, const Op *op) {
    Checker *checker = walk->observer.data;
    Access accesses[MOST_ACCESSES];
    int count = op_accesses(op, accesses);
    check_warp_is_whole(checker->warnings, walk, op);
    races_begin_op(checker->races, op, count > 0);
    for (const Access *access = accesses; access < accesses + count; access++) {
        Request request;
        for (int warp = 0; warp < walk->warp_count && access->place.memory->space == SPACE_SHARED;
             warp++) {
            if (!warp_request(walk, access, warp, &request) || request.has_unknowns ||
                request.sources & FROM_ARGUMENTS)
                continue;
            check_bounds(checker, walk, op, access, warp, &request);
            check_banks(checker, op, access->place.memory, &request);
            races_check_request(checker->races, access, warp, &request);
        }
    }
}

static void check_collective(Walk *walk, const Op *first) {
    check_collective_is_whole(((Checker *)walk->observer.data)->warnings, walk, first);
}

static void check_instruction(Walk *walk, const Op *op) {
    check_warp_is_whole(((Checker *)walk->observer.data)->warnings, walk, op);
}

static void forget_accesses(Walk *walk) {
    races_forget(((Checker *)walk->observer.data)->races);
}

static void record_requests(Walk *walk, const Op *op) {
    Checker *checker = walk->observer.data;
    Access accesses[MOST_ACCESSES];
    Request request;
    for (int i = op_accesses(op, accesses) - 1; i >= 0; i--) {
        const Memory *memory = accesses[i].place.memory;
        for (int warp = 0; warp < walk->warp_count && checker->uses[memory->id].memory; warp++)
            if (warp_request(walk, &accesses[i], warp, &request))
                bank_use_add(checker->warnings->ctx, &checker->uses[memory->id], &request);
    }
}

static void walk_with(Walk *walk, Observer observer, const int64_t block[3]) {
    walk->observer = observer;
    walk->budget = walk->values.work + BUDGET;
    walk_block(walk, block);
}

// A swizzle must suit every access to the allocation, so that takes another walk.
static void warn_of_conflicts(Checker *checker, Walk *walk) {
    Warnings *warnings = checker->warnings;
    Context *ctx = warnings->ctx;
    int memory_count = walk->values.kernel->memories.count;
    const char **advice = NEW_ARRAY(ctx, const char *, memory_count);
    checker->uses = NEW_ARRAY(ctx, BankUse, memory_count);
    bool has_any = false;
    for (int i = 0; i < checker->conflicts.count; i++) {
        Conflict *conflict = &checker->conflicts.items[i];
        if (warning_applies(warnings, WARNING_BANKS, &conflict->op->where) &&
            !warning_is_allowed(WARNING_BANKS, &conflict->memory->where)) {
            checker->uses[conflict->memory->id].memory = conflict->memory;
            has_any = true;
        }
    }
    if (has_any)
        walk_with(walk, (Observer){.on_op = record_requests, .data = checker}, (int64_t[3]){0});
    for (int i = 0; i < checker->conflicts.count; i++) {
        Conflict conflict = checker->conflicts.items[i];
        const Memory *memory = conflict.memory;
        if (!checker->uses[memory->id].memory)
            continue;
        if (!advice[memory->id])
            advice[memory->id] = advise_swizzle(ctx, &checker->uses[memory->id]).text;
        warn(warnings, WARNING_BANKS, &conflict.op->where,
             "this access to '%s' has %" PRId64 "-way bank conflicts\n%s", memory->name,
             conflict.ways, advice[memory->id]);
    }
}

static void check_kernel(Algebra *alg, const Kernel *kernel, Warnings *warnings) {
    Checker checker = {.warnings = warnings};
    Walk *walk = walk_new(warnings->ctx, kernel);
    walk->patience = PATIENCE;
    walk->supposes_a_trip = true;
    launch_sample(alg, &walk->values, LAUNCH_ALIGNED);
    checker.races = races_new(warnings, walk);
    walk_with(walk, (Observer){check_collective, check_op, forget_accesses, &checker},
              (int64_t[3]){0});
    warn_of_conflicts(&checker, walk);

    // Threads part ways at the ragged end of a grid.
    launch_sample(alg, &walk->values, LAUNCH_RAGGED);
    const int64_t *grid = walk->values.grid;
    walk->patience = 0;
    walk_with(walk, (Observer){check_collective, check_instruction, NULL, &checker},
              (int64_t[]){grid[0] - 1, grid[1] - 1, grid[2] - 1});
}

void program_check(Algebra *alg, const Program *program, Warnings *warnings) {
    for (int i = 0; i < program->kernels.count; i++) {
        int fact_count = kernel_assume_facts(alg, program->kernels.items[i]);
        check_kernel(alg, program->kernels.items[i], warnings);
        sym_forget(alg, fact_count);
    }
}
