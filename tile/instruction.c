// Builds the PTX of atoms, and reads the notations that PTX text uses.
#include "tile/ir.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool architecture_parse(const char *name, Needs *needs) {
    if (strncmp(name, "sm_", 3) != 0 || !isdigit((unsigned char)name[3]))
        return false;
    char *end = NULL;
    long sm = strtol(name + 3, &end, 10);
    *needs = (Needs){.sm = (int)sm, .is_exact = *end == 'a'};
    return sm < 1000 && !end[needs->is_exact];
}

const char *architecture_name(Context *ctx, Needs needs) {
    return format(ctx, "sm_%d%s", needs.sm, needs.is_exact ? "a" : "");
}

int asm_reference(const char **cursor) {
    if (**cursor != '$' || !isdigit((unsigned char)(*cursor)[1]))
        return -1;
    char *end = NULL;
    long index = strtol(*cursor + 1, &end, 10);
    *cursor = end;
    return index > INT32_MAX ? INT32_MAX : (int)index;
}

void asm_substitute(Text *text, const char *pattern, const char *const *operands) {
    for (const char *cursor = pattern; *cursor;) {
        int index = asm_reference(&cursor);
        if (index >= 0)
            text_append(text, operands[index]);
        else
            text_append_bytes(text, cursor++, 1);
    }
}

void build_asm(Builder *b, const char *text, int result_count, int count,
               const AsmOperand *operands) {
    Asm assembly = {.text = text, .result_count = result_count, .repeats = 1};
    for (int i = 0; i < count; i++)
        PUSH(b->ctx, assembly.operands, operands[i]);
    build(b, (Op){OP_ASM, .assembly = assembly});
}

AsmOperand integer_operand(Builder *b, Type type, Sym integer) {
    return (AsmOperand){.reg = build_from_int(b, type, integer),
                        .is_immediate = sym_is_static(integer) && type != TYPE(BOOL)};
}

const Reg *build_mma(Builder *b, const MmaAtom *atom, const Reg *const *inputs) {
    AsmOperand operands[1 + OPERAND_COUNT] = {
        {.reg = reg_new(b, atom->types[OPERAND_C], inputs[OPERAND_C]->count), .is_vector = true}};
    for (int i = 0; i < OPERAND_COUNT; i++)
        operands[1 + i] = (AsmOperand){.reg = inputs[i], .is_vector = true};
    build_asm(b, atom->text, 1, COUNT_OF(operands), operands);
    return operands[0].reg;
}

const Reg *build_matrix_load(Builder *b, const MatrixAtom *atom, Place row) {
    const Reg *values = reg_new(b, atom->type, (int)digits_count(atom->registers.values));
    AsmOperand operands[] = {{.reg = values, .is_vector = true}, {.place = row}};
    build_asm(b, atom->text, 1, 2, operands);
    return values;
}

void build_matrix_store(Builder *b, const MatrixAtom *atom, Place row, const Reg *values) {
    AsmOperand operands[] = {{.place = row}, {.reg = values, .is_vector = true}};
    build_asm(b, atom->text, 0, 2, operands);
}
