// Comparisons and choices, decided by the prover where it can, and walks over an expression.
#include "algebra/polynomial.h"

Sym sym_less(Algebra *alg, Sym a, Sym b) {
    if (!a.rest && !b.rest)
        return sym_static(a.constant < b.constant);
    const Sym difference = sym_sub(alg, a, b);
    const Range rough = estimate(alg, difference).range;
    if (rough.high < 0 || rough.low >= 0)
        return sym_static(rough.high < 0);
    if (highest_value(alg, difference) < 0)
        return sym_static(1);
    if (lowest_value(alg, difference) >= 0)
        return sym_static(0);
    return settled_atom(alg, ATOM_IS_NEGATIVE, difference, sym_static(0));
}

Sym sym_less_equal(Algebra *alg, Sym a, Sym b) {
    if (!a.rest && !b.rest)
        return sym_static(a.constant <= b.constant);
    return sym_less(alg, sym_sub(alg, a, b), sym_static(1));
}

Sym sym_equal(Algebra *alg, Sym a, Sym b) {
    if (!a.rest && !b.rest)
        return sym_static(a.constant == b.constant);
    Sym difference = sym_sub(alg, a, b);
    const Range range = sym_range(alg, difference);
    if (range.low > 0 || range.high < 0 || (range.low == 0 && range.high == 0))
        return sym_static(range.low == 0);
    if (difference.rest->terms[0].coefficient < 0)
        difference = sym_sub(alg, sym_static(0), difference);
    const Sym x = without_constant(difference);
    const Atom *atom = sym_as_atom(x);
    if (atom && atom->kind >= ATOM_AND && sym_possible_bits(alg, x) == 1)
        return difference.constant ? x : sym_not(alg, x);
    return settled_atom(alg, ATOM_IS_ZERO, difference, sym_static(0));
}

Sym sym_not(Algebra *alg, Sym condition) {
    const Atom *atom = sym_as_atom(condition);
    if (atom && atom->kind == ATOM_IS_NEGATIVE)
        return sym_less(alg, sym_static(-1), atom->operands[0]);
    return settle(alg, sym_sub(alg, sym_static(1), condition));
}

Sym sym_select(Algebra *alg, Sym condition, Sym then, Sym otherwise) {
    condition = settle(alg, condition);
    if (!condition.rest)
        return condition.constant ? then : otherwise;
    if (sym_same(then, otherwise))
        return then;
    if (sym_is(then, 1) && sym_is(otherwise, 0))
        return condition;
    if (sym_is(then, 0) && sym_is(otherwise, 1))
        return sym_not(alg, condition);
    return intern_atom(alg, ATOM_SELECT, condition, then, otherwise);
}

static Sym extreme(Algebra *alg, AtomKind kind, Sym a, Sym b) {
    if (sym_known_at_most(alg, a, b))
        return kind == ATOM_MIN ? a : b;
    if (sym_known_at_most(alg, b, a))
        return kind == ATOM_MIN ? b : a;
    const bool swap = !a.rest || (b.rest && a.rest->id > b.rest->id);
    return settled_atom(alg, kind, swap ? b : a, swap ? a : b);
}

Sym sym_min(Algebra *alg, Sym a, Sym b) {
    return extreme(alg, ATOM_MIN, a, b);
}

Sym sym_max(Algebra *alg, Sym a, Sym b) {
    return extreme(alg, ATOM_MAX, a, b);
}

static Sym rebuild(Algebra *alg, const Atom *atom, const Sym *operands) {
    static Sym (*const binary[])(Algebra *, Sym, Sym) = {
        [ATOM_DIV] = sym_div,
        [ATOM_MOD] = sym_mod,
        [ATOM_MIN] = sym_min,
        [ATOM_MAX] = sym_max,
        [ATOM_AND] = sym_and,
        [ATOM_OR] = sym_or,
        [ATOM_XOR] = sym_xor,
        [ATOM_SHIFT_LEFT] = sym_shift_left,
        [ATOM_SHIFT_RIGHT] = sym_shift_right,
        [ATOM_IS_NEGATIVE] = sym_less,
        [ATOM_IS_ZERO] = sym_equal,
    };
    if (atom->kind == ATOM_VARIABLE)
        return atom_node(atom)->alone;
    if (atom->kind == ATOM_SELECT)
        return sym_select(alg, operands[0], operands[1], operands[2]);
    if (atom->kind == ATOM_SWIZZLE) {
        const uint64_t mask = (uint64_t)operands[1].constant;
        const int shift = (int)operands[2].constant;
        return sym_swizzle(alg, operands[0], __builtin_popcountll(mask),
                           trailing_zeros(mask) - (shift > 0 ? shift : 0), shift);
    }
    if ((atom->kind == ATOM_DIV || atom->kind == ATOM_MOD) && sym_is(operands[1], 0))
        return atom->kind == ATOM_DIV ? operands[1] : operands[0];
    return binary[atom->kind](alg, operands[0], operands[1]);
}

// Each walk marks the atoms that it has seen, so a shared one is visited once.
static Sym substitute(Algebra *alg, Sym a, uint64_t walk) {
    Sym sum = sym_static(a.constant);
    for (int i = 0; i < term_count(a); i++) {
        const Term term = a.rest->terms[i];
        Sym product = sym_static(term.coefficient);
        for (int j = 0; j < term.degree; j++) {
            AtomNode *node = atom_node(term.factors[j]);
            if (node->visited != walk) {
                Sym operands[COUNT_OF(node->atom.operands)];
                for (int k = 0; k < COUNT_OF(operands); k++)
                    operands[k] = substitute(alg, node->atom.operands[k], walk);
                node->replacement = rebuild(alg, &node->atom, operands);
                node->visited = walk;
            }
            product = sym_mul(alg, product, node->replacement);
        }
        sum = sym_add(alg, sum, product);
    }
    return sum;
}

Sym sym_substitute(Algebra *alg, Sym a, int count, const Sym *variables, const Sym *values) {
    const uint64_t walk = ++alg->last_walk;
    for (int i = 0; i < count; i++) {
        const Atom *variable = sym_as_atom(variables[i]);
        if (!variable)
            fail(alg->ctx, "cannot substitute for %s, which is not a variable",
                 sym_string(alg, variables[i]));
        atom_node(variable)->visited = walk;
        atom_node(variable)->replacement = values[i];
    }
    return substitute(alg, a, walk);
}

static bool search(Sym a, uint64_t walk, bool (*test)(const Atom *, void *), void *data) {
    for (int i = 0; i < term_count(a); i++) {
        for (int j = 0; j < a.rest->terms[i].degree; j++) {
            const Atom *atom = a.rest->terms[i].factors[j];
            if (atom_node(atom)->visited == walk)
                continue;
            atom_node(atom)->visited = walk;
            if (atom->kind == ATOM_VARIABLE && test(atom, data))
                return true;
            for (int k = 0; k < COUNT_OF(atom->operands); k++)
                if (search(atom->operands[k], walk, test, data))
                    return true;
        }
    }
    return false;
}

bool sym_any_variable(Sym a, bool (*test)(const Atom *variable, void *data), void *data) {
    return a.rest &&
           search(a, ++atom_node(a.rest->terms[0].factors[0])->alg->last_walk, test, data);
}

static bool is_atom(const Atom *atom, void *wanted) {
    return atom == wanted;
}

bool sym_mentions(Sym a, Sym variable) {
    return sym_any_variable(a, is_atom, atom_node(sym_as_atom(variable)));
}
