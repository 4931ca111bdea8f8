// When LLVM joins neighbouring loads, it reads across a gap or past the last of them to fill a
// vector. Those bytes may be outside the tensor, or another thread's, so such loads are split
// again.
#include "lower/llvm/emitter.h"

static bool is_masked_load(LLVMValueRef function) {
    static const char name[] = "llvm.masked.load";
    return LLVMGetIntrinsicID(function) == LLVMLookupIntrinsicID(name, sizeof name - 1);
}

// Its operands are the address and a constant mask.
static void split_load(Emitter *e, LLVMValueRef load) {
    static const char invariant[] = "invariant.load";
    unsigned kind = LLVMGetMDKindIDInContext(e->llvm, invariant, sizeof invariant - 1);
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(load));
    LLVMValueRef whole = LLVMGetPoison(LLVMTypeOf(load));
    LLVMPositionBuilderBefore(e->ir, load);
    for (unsigned i = 0; i < LLVMGetVectorSize(LLVMTypeOf(load)); i++) {
        if (LLVMIsNull(LLVMGetAggregateElement(LLVMGetOperand(load, 1), i)))
            continue;
        LLVMValueRef index = int_constant(e, 32, i);
        LLVMValueRef pointer = LLVMBuildGEP2(e->ir, type, LLVMGetOperand(load, 0), &index, 1, "");
        LLVMValueRef part = LLVMBuildLoad2(e->ir, type, pointer, "");
        LLVMSetMetadata(part, kind, LLVMGetMetadata(load, kind));
        whole = LLVMBuildInsertElement(e->ir, whole, part, index, "");
    }
    LLVMReplaceAllUsesWith(load, whole);
    LLVMInstructionEraseFromParent(load);
}

void split_loads_with_gaps(Emitter *e) {
    for (LLVMValueRef function = LLVMGetFirstFunction(e->module); function;
         function = LLVMGetNextFunction(function))
        while (is_masked_load(function) && LLVMGetFirstUse(function))
            split_load(e, LLVMGetUser(LLVMGetFirstUse(function)));
}
