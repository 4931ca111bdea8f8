// The table of architectures.
#include "lower/target.h"

#include <inttypes.h>

enum { DEFAULT_SM = 80, KIB = 1024 };

// The first PTX version that knows each, and the shared memory that one block may ask for.
static const struct {
    Needs has;
    int shared_kib;
} architectures[] = {
    {{75, false, 63}, 64},   {{80, false, 70}, 163},  {{86, false, 71}, 99},
    {{87, false, 74}, 163},  {{89, false, 78}, 99},   {{90, false, 78}, 227},
    {{90, true, 80}, 227},   {{100, false, 86}, 227}, {{100, true, 86}, 227},
    {{103, false, 88}, 227}, {{103, true, 88}, 227},  {{120, false, 87}, 99},
    {{120, true, 87}, 99},   {{121, false, 88}, 99},  {{121, true, 88}, 99},
};

static const int ptx_versions[] = {63, 64, 65, 70, 71, 72, 73, 74, 75, 76, 77,
                                   78, 80, 81, 82, 83, 84, 85, 86, 87, 88, 90};

Target target_named(Context *ctx, const char *name) {
    Text known = {.ctx = ctx};
    for (int i = 0; i < COUNT_OF(architectures); i++) {
        const char *candidate = architecture_name(ctx, architectures[i].has);
        if (same_text(candidate, name))
            return (Target){candidate, architectures[i].has,
                            (int64_t)architectures[i].shared_kib * KIB};
        text_printf(&known, "%s%s", i ? ", " : "", candidate);
    }
    fail(ctx, "unknown architecture '%s'\nthe architectures are %s", name, text_string(&known));
}

bool target_has(const Target *target, Needs needs) {
    if (needs.is_exact)
        return target->has.is_exact && target->has.sm == needs.sm;
    return target->has.sm >= needs.sm;
}

void target_use(Target *target, Needs needs) {
    if (needs.ptx > target->has.ptx)
        target->has.ptx = needs.ptx;
}

static Target lowest_target(Context *ctx, const Program *program) {
    Needs lowest = {.sm = DEFAULT_SM};
    for (int i = 0; i < program->demands.count; i++) {
        Demand demand = program->demands.items[i];
        if (demand.needs.sm > lowest.sm ||
            (demand.needs.sm == lowest.sm && demand.needs.is_exact)) {
            lowest = demand.needs;
            ctx->where = demand.where;
        }
    }
    return target_named(ctx, architecture_name(ctx, lowest));
}

static void meet_demand(Context *ctx, Target *target, Demand demand) {
    ctx->where = demand.where;
    if (!target_has(target, demand.needs))
        fail(ctx, "%s needs %s%s, but the target is %s", demand.what,
             architecture_name(ctx, demand.needs), demand.needs.is_exact ? "" : " or later",
             target->name);
    bool is_known = demand.needs.ptx <= target->has.ptx;
    for (int i = 0; i < COUNT_OF(ptx_versions); i++)
        is_known |= ptx_versions[i] == demand.needs.ptx;
    if (!is_known)
        fail(ctx, "there is no PTX version %d.%d that cutec can write", demand.needs.ptx / 10,
             demand.needs.ptx % 10);
    target_use(target, demand.needs);
}

static void check_shared(Context *ctx, const Target *target, const Kernel *kernel) {
    if (kernel->shared_bytes <= target->shared_limit)
        return;
    Text notes = {.ctx = ctx};
    bool is_blamed = false;
    for (int i = 0; i < kernel->memories.count; i++) {
        const Memory *memory = kernel->memories.items[i];
        int64_t bytes = (memory->count * memory->type->bits + 7) / 8;
        if (memory->space != SPACE_SHARED)
            continue;
        text_printf(&notes, "%s%s takes %" PRId64, notes.length ? ", " : "", memory->name, bytes);
        if (!is_blamed && memory->address.constant + bytes > target->shared_limit) {
            is_blamed = true;
            ctx->where = memory->where;
        }
    }
    for (int i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].has.sm > target->has.sm &&
            kernel->shared_bytes <= (int64_t)architectures[i].shared_kib * KIB) {
            text_printf(&notes, "\nit would fit with --arch=%s",
                        architecture_name(ctx, architectures[i].has));
            break;
        }
    fail(ctx, "the kernel needs %" PRId64 " bytes of shared memory, and %s has %" PRId64 "\n%s",
         kernel->shared_bytes, target->name, target->shared_limit, text_string(&notes));
}

Target target_for(Context *ctx, const Program *program, const char *name) {
    Target target = name ? target_named(ctx, name) : lowest_target(ctx, program);
    for (int i = 0; i < program->demands.count; i++)
        meet_demand(ctx, &target, program->demands.items[i]);
    for (int i = 0; i < program->kernels.count; i++)
        check_shared(ctx, &target, program->kernels.items[i]);
    ctx->where = (Location){0};
    return target;
}
