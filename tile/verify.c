// Checks the rules of tile IR between passes, so that a fault in the compiler stops it with a
// place in the source, rather than reaching LLVM.
#include "tile/ir.h"

typedef struct {
    Context *ctx;
    bool may_have_collectives;
    bool *is_defined; // by register
    bool *is_open;    // by label
    Regs defined;     // in the regions that enclose the current operation
} Verifier;

static void require(const Verifier *v, bool holds, const char *otherwise) {
    if (!holds)
        fail(v->ctx, "internal error: %s\nthis is a fault in cutec, not in the program", otherwise);
}

static void define(Verifier *v, const Reg *reg) {
    require(v, reg->id && !v->is_defined[reg->id], "a value is defined twice");
    v->is_defined[reg->id] = true;
    PUSH(v->ctx, v->defined, reg);
}

static void use(const Verifier *v, const Reg *reg) {
    require(v, !reg || !reg->id || v->is_defined[reg->id], "a value is used outside its region");
}

static void verify_access(const Verifier *v, const Op *op) {
    Place place = op->access.place;
    const Reg *value = op->kind == OP_READ ? op->result : op->inputs.items[0];
    require(v, value->type == place.type, "an access has the wrong type");
    require(v,
            op->kind == OP_READ || place.memory->is_writable || place.memory->space != SPACE_GLOBAL,
            "a write to read-only memory");
}

static void verify_region(Verifier *v, Region region);

static void verify_op(Verifier *v, const Op *op) {
    v->ctx->where = op->where;
    require(v, op->kind < OP_LOAD || v->may_have_collectives, "a collective was not lowered");
    for (int i = 0; i < op->inputs.count; i++) {
        const Reg *input = op->inputs.items[i];
        use(v, input);
        if (op->kind == OP_COMPUTE && op->computation != COMPUTE_BITCAST)
            require(v, input->count == 1 || input->count == op->result->count,
                    "operands differ in length");
    }
    switch (op->kind) {
    case OP_READ:
    case OP_WRITE: verify_access(v, op); break;
    case OP_GEMM:
    case OP_GEMM_ASYNC:
        use(v, op->gemm.a->values);
        use(v, op->gemm.b->values);
        break;
    case OP_ASM:
        for (int i = op->assembly.result_count; i < op->assembly.operands.count; i++)
            use(v, op->assembly.operands.items[i].reg);
        for (int i = 0; i < op->assembly.result_count; i++)
            define(v, op->assembly.operands.items[i].reg);
        break;
    case OP_EXIT: require(v, v->is_open[op->label], "an exit is outside its block"); break;
    case OP_BLOCK: v->is_open[op->label] = true; break;
    default: break;
    }
    verify_region(v, op->body);
    verify_region(v, op->otherwise);
    if (op->kind == OP_BLOCK)
        v->is_open[op->label] = false;
    if (op->result)
        define(v, op->result);
}

static void verify_region(Verifier *v, Region region) {
    int outer_count = v->defined.count;
    for (int i = 0; i < region.count; i++)
        verify_op(v, region.items[i]);
    while (v->defined.count > outer_count)
        v->is_defined[v->defined.items[--v->defined.count]->id] = false;
}

void kernel_verify(Context *ctx, const Kernel *kernel, bool may_have_collectives) {
    Verifier verifier = {ctx, may_have_collectives, NEW_ARRAY(ctx, bool, kernel->reg_count + 1),
                         NEW_ARRAY(ctx, bool, kernel->label_count + 1), .defined = {0}};
    for (int i = 0; i < kernel->parameters.count; i++)
        if (kernel->parameters.items[i].number)
            define(&verifier, kernel->parameters.items[i].number);
    Location where = ctx->where;
    verify_region(&verifier, kernel->body);
    ctx->where = where;
}
