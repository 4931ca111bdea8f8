// Regions and control flow.
#include "lower/llvm/emitter.h"

static LLVMBasicBlockRef block_new(const Emitter *e, const char *name) {
    return LLVMAppendBasicBlockInContext(e->llvm, e->function, name);
}

// Keeps the blocks in the order of the source.
static void continue_in(Emitter *e, LLVMBasicBlockRef block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(e->ir));
    LLVMPositionBuilderAtEnd(e->ir, block);
}

// Moving the builder before an instruction would also give it that instruction's source line.
void resume_in(Emitter *e, LLVMBasicBlockRef block) {
    LLVMMetadataRef line = LLVMGetCurrentDebugLocation2(e->ir);
    LLVMPositionBuilder(e->ir, block, LLVMGetBasicBlockTerminator(block));
    LLVMSetCurrentDebugLocation2(e->ir, line);
}

static void emit_op(Emitter *e, const Op *op);

static Scope *open_scope(Emitter *e, Scope scope) {
    scope.outer = e->scope;
    scope.depth = e->scope->depth + 1;
    scope.is_open = true;
    e->scope = CLONE(e->ctx, Scope, &scope);
    return e->scope;
}

static void close_scope(Emitter *e) {
    e->scope->is_open = false;
    e->scope = e->scope->outer;
}

static void emit_ops(Emitter *e, Region region) {
    for (int i = 0; i < region.count; i++) {
        set_location(e, &region.items[i]->where);
        emit_op(e, region.items[i]);
    }
}

void emit_region(Emitter *e, Region region, Scope scope) {
    open_scope(e, scope);
    emit_ops(e, region);
    close_scope(e);
}

static void emit_if(Emitter *e, const Op *op) {
    LLVMBasicBlockRef sides[] = {block_new(e, "then"), block_new(e, "else")};
    LLVMBasicBlockRef after = block_new(e, "endif");
    LLVMBuildCondBr(e->ir, emit_integer(e, op->integer, 1), sides[0], sides[1]);
    for (int i = 0; i < 2; i++) {
        continue_in(e, sides[i]);
        emit_region(e, i ? op->otherwise : op->body, (Scope){0});
        LLVMBuildBr(e->ir, after);
    }
    continue_in(e, after);
}

static void emit_for(Emitter *e, const Op *op) {
    int bits = integer_width(e, sym_add(e->alg, op->range.end, op->range.step));
    if (integer_width(e, op->range.begin) > bits || integer_width(e, op->range.end) > bits)
        bits = 64;
    LLVMValueRef begin = emit_integer(e, op->range.begin, bits);
    LLVMValueRef end = emit_integer(e, op->range.end, bits);
    LLVMValueRef step = emit_integer(e, op->range.step, bits);
    LLVMBasicBlockRef preheader = LLVMGetInsertBlock(e->ir);
    LLVMBasicBlockRef body = block_new(e, "for");
    LLVMBasicBlockRef after = block_new(e, "endfor");
    LLVMBuildCondBr(e->ir, LLVMBuildICmp(e->ir, LLVMIntSLT, begin, end, ""), body, after);

    continue_in(e, body);
    const Scope *scope = open_scope(e, (Scope){.loop = op, .preheader = preheader});
    LLVMValueRef index = LLVMBuildPhi(e->ir, int_type(e, bits), sym_as_atom(op->variable)->name);
    bind_integer(e, op->variable, index, true);
    emit_ops(e, op->body);
    set_location(e, &op->where);
    advance_counters(e, scope);
    close_scope(e);
    LLVMValueRef next = LLVMBuildAdd(e->ir, index, step, "");
    LLVMAddIncoming(index, (LLVMValueRef[]){begin, next},
                    (LLVMBasicBlockRef[]){preheader, LLVMGetInsertBlock(e->ir)}, 2);
    LLVMBuildCondBr(e->ir, LLVMBuildICmp(e->ir, LLVMIntSLT, next, end, ""), body, after);
    continue_in(e, after);
}

static void emit_loop(Emitter *e, const Op *op) {
    LLVMBasicBlockRef preheader = LLVMGetInsertBlock(e->ir);
    LLVMBasicBlockRef body = block_new(e, "loop");
    LLVMBuildBr(e->ir, body);
    continue_in(e, body);
    emit_region(e, op->body, (Scope){.loop = op, .preheader = preheader});
    LLVMBuildBr(e->ir, body);
    continue_in(e, block_new(e, "unreached"));
}

static void emit_block(Emitter *e, const Op *op) {
    LLVMBasicBlockRef after = block_new(e, "endblock");
    e->exits[op->label] = after;
    emit_region(e, op->body, (Scope){0});
    LLVMBuildBr(e->ir, after);
    continue_in(e, after);
}

static void emit_from_int(Emitter *e, const Reg *result, Sym integer) {
    Type type = result->type;
    int bits = type == TYPE(BOOL) ? 1 : type->bits <= 32 ? 32 : 64;
    LLVMValueRef value = emit_integer(e, integer, bits);
    if (type->bits < 8)
        value = LLVMBuildAnd(e->ir, value, int_constant(e, bits, (1 << type->bits) - 1), "");
    value = LLVMBuildTruncOrBitCast(e->ir, value, element_type(e, type), "");
    *define_reg(e, result) = (Element){value, -1};
}

static void emit_to_int(Emitter *e, Sym variable, const Reg *input) {
    LLVMValueRef value = reg_value(e, input, 0);
    if (input->type->bits < 8)
        value = resize(e, value, input->type->bits, false);
    bind_integer(e, variable, value, input->type->class == CLASS_SIGNED);
}

static void emit_op(Emitter *e, const Op *op) {
    switch (op->kind) {
    case OP_DEFINE:
        bind_integer(e, op->variable, emit_integer(e, op->integer, integer_width(e, op->variable)),
                     true);
        break;
    case OP_TO_INT: emit_to_int(e, op->variable, op->inputs.items[0]); break;
    case OP_FROM_INT: emit_from_int(e, op->result, op->integer); break;
    case OP_COMPUTE: emit_compute(e, op); break;
    case OP_PICK: emit_pick(e, op); break;
    case OP_READ:
    case OP_WRITE: emit_access(e, op); break;
    case OP_ASM: emit_asm(e, &op->assembly); break;
    case OP_PRINT: emit_print(e, op); break;
    case OP_FAIL: emit_failure(e, op); break;
    case OP_IF: emit_if(e, op); break;
    case OP_FOR: emit_for(e, op); break;
    case OP_LOOP: emit_loop(e, op); break;
    case OP_BLOCK: emit_block(e, op); break;
    case OP_EXIT:
        LLVMBuildBr(e->ir, e->exits[op->label]);
        continue_in(e, block_new(e, "unreached"));
        break;
    default: break; // the verifier has seen that no collective is left
    }
}
