// What a kernel knows of its launch and its threads.
#include "frontend/control.h"
#include "frontend/tensor.h"

#include <stddef.h>

// The variant is the place of a value in the kernel's scope.
static Value name_launch_value(const Call *call) {
    const KernelScope *scope = call->ev->mode.kernel;
    int place = call->builtin->variant;
    Value value = scope ? *(const Value *)((const char *)scope + place) : (Value){VALUE_NONE};
    bool is_for_grid =
        place == offsetof(KernelScope, sm_count) || place == offsetof(KernelScope, max_clusters);
    if (value.kind == VALUE_NONE)
        fail(call->ev->ctx, "'%s' is known only in a kernel's %s", call->builtin->name,
             is_for_grid ? "grid(...)\nthe body sees the result as grid_dim" : "body");
    return value;
}

static Value name_thread_idx(const Call *call) {
    const Group *group = current_group(call->ev);
    return int_value(group->size == 1 ? sym_static(0) : group->thread);
}

static Value name_group_size(const Call *call) {
    return static_value(current_group(call->ev)->size);
}

static Value name_group_idx(const Call *call) {
    current_group(call->ev);
    return int_value(call->ev->mode.threads->own_index);
}

static Value call_sync(const Call *call) {
    build_sync(call->ev);
    return (Value){VALUE_NONE};
}

static const Tensor *global_argument(const Call *call, int index) {
    const Tensor *tensor = tensor_argument(call, index);
    if (!tensor->place.memory || tensor->place.memory->space != SPACE_GLOBAL)
        fail_expected(call->ev, "a tensor in global memory", blame_argument(call, index));
    return tensor;
}

static Value call_aligned(const Call *call) {
    Algebra *alg = call->ev->alg;
    Place place = global_argument(call, 0)->place;
    int64_t bytes = static_argument(call, 1);
    if (bytes < 1 || bytes & (bytes - 1))
        fail_expected(call->ev, "a power of two", blame_argument(call, 1));
    Sym excess = sym_mod(alg, place_address(alg, place), sym_static(bytes));
    return bool_value(sym_equal(alg, excess, sym_static(0)));
}

static Value call_disjoint(const Call *call) {
    Sym all = sym_static(1);
    for (int i = 0; i < call->count; i++)
        for (int j = i + 1; j < call->count; j++) {
            Memory *first = global_argument(call, i)->place.memory;
            Sym pair = disjointness(call->ev, first, global_argument(call, j)->place.memory);
            all = sym_and(call->ev->alg, all, pair);
        }
    return bool_value(all);
}

#define LAUNCH_VALUE(name, help) \
    {#name, NULL, name_launch_value, help, .variant = offsetof(KernelScope, name)}

const Builtin kernel_builtins[] = {
    {"thread_idx", NULL, name_thread_idx, .help = "This thread's number in its group."},
    {"group_size", NULL, name_group_size, .help = "How many threads the group has."},
    {"group_idx", NULL, name_group_idx,
     .help = "This group's number, within 'threads a..b step n'."},
    LAUNCH_VALUE(block_idx, "This block's place in the grid: .x, .y and .z."),
    LAUNCH_VALUE(grid_dim, "The size of the grid, in blocks: .x, .y and .z."),
    LAUNCH_VALUE(cluster_idx, "This cluster's place in the grid: .x, .y and .z."),
    LAUNCH_VALUE(cluster_rank, "This block's number in its cluster."),
    LAUNCH_VALUE(sm_count, "In grid(...): how many multiprocessors the device has."),
    LAUNCH_VALUE(max_clusters, "In grid(...): how many clusters or blocks can run at once."),
    {"sync", "", call_sync, .help = "Waits for every thread of the group."},
    {"aligned", "tensor, bytes", call_aligned,
     .help = "Whether a tensor starts at a multiple of so many bytes."},
    {"disjoint", "a, b, ...", call_disjoint,
     .help = "In 'requires': no two of these tensors share memory."},
    {0},
};
