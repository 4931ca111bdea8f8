// Finds barriers that only part of their group reaches. Hardware does not wait for threads that
// have exited, so such a kernel need not hang: it goes on unsynchronised.
#include "runtime/sim/checks/checks.h"

void check_barrier_is_aligned(Warp *warp, uint32_t number) {
    if (!warp->order)
        return;
    unsigned first = first_lane(warp->live);
    const Instruction *in = instruction_of(warp, first);
    FOR_LANES (lane, warp->live) {
        const Instruction *other = instruction_of(warp, lane);
        if (other == in || !(has(other, MOD_ALIGNED) || (other->form->flags & ALIGNED)))
            continue;
        begin_report(warp, lane, other,
                     "only part of a warp reaches this aligned use of barrier %u", number);
        add_note(warp->cluster, in, "%s is at the one on PTX line %u",
                 thread_name(warp, first).text, in->ptx_line);
        end_report(warp->cluster, CUDA_ERROR_LAUNCH_FAILED);
    }
}

// For each instruction, whether some path leads to it from `start`.
static const bool *reachable_from(Cluster *cluster, uint32_t start) {
    const Kernel *kernel = cluster->kernel;
    bool *reached = NEW(&cluster->pool, bool, kernel->code.count);
    uint32_t *stack = NEW(&cluster->pool, uint32_t, kernel->code.count), top = 0;
    reached[stack[top++] = start] = true;
    while (top) {
        uint32_t pc = stack[--top];
        const Instruction *in = &kernel->code.items[pc];
        bool falls_through = in->guard || !(in->form->flags & JUMPS);
        for (uint32_t i = 0; i < in->target_count + falls_through; i++) {
            uint32_t next = i < in->target_count ? in->targets[i] : pc + 1;
            if (!reached[next])
                reached[stack[top++] = next] = true;
        }
    }
    return reached;
}

// A thread may return early. It may not go round a barrier and write what comes after it.
void check_none_bypassed(Warp *waiter, unsigned waiting_lane, uint32_t number) {
    Cluster *cluster = waiter->cluster;
    const bool *after = NULL;
    for (uint32_t i = 0; waiter->order && i < cluster->warps_per_block; i++) {
        Warp *warp = &waiter->block->warps[i];
        FOR_LANES (lane, warp->threads & ~warp->live) {
            const Instruction *write = warp->last_write[lane];
            if (!write)
                continue;
            warp->last_write[lane] = NULL;
            after = after ? after : reachable_from(cluster, waiter->pc[waiting_lane]);
            if (!after[write - cluster->kernel->code.items])
                continue;
            begin_report(waiter, waiting_lane, instruction_of(waiter, waiting_lane),
                         "only %u of the block's %u threads reach barrier %u",
                         waiter->block->live_threads, (unsigned)volume(cluster->launch->block),
                         number);
            add_note(cluster, write, "%s went round it to '%s' on PTX line %u, and exited",
                     thread_name(warp, lane).text, write->spelling, write->ptx_line);
            end_report(cluster, CUDA_ERROR_LAUNCH_FAILED);
        }
    }
}
