// The facts in force, and the bounds that follow from them.
//
// The lower bound of a polynomial is found by eliminating its newest atom, as Fourier and Motzkin
// would: each bound on that atom (its definition, its range, a fact) gives a simpler polynomial,
// and the best of their bounds wins. A bound does not depend on the constant, and each polynomial
// remembers its own, so the comparisons of one tile share one proof.
#include "algebra/polynomial.h"

enum { PROOF_STEPS = 160, SHORT_PROOF_STEPS = 32 };

static int64_t lower_bound(Algebra *alg, const Polynomial *polynomial);

static int64_t lowest(Algebra *alg, Sym a) {
    int64_t bound = a.rest ? lower_bound(alg, a.rest) : 0;
    return bound == INT64_MIN ? bound : saturate((Wide)bound + a.constant);
}

static int64_t highest(Algebra *alg, Sym a) {
    int64_t bound = a.rest ? lower_bound(alg, negation(alg, a.rest)) : 0;
    return bound == INT64_MIN ? INT64_MAX : saturate((Wide)a.constant - bound);
}

// The polynomial is `times * x + others`, and is smallest where x is smallest or largest.
typedef struct {
    Algebra *alg;
    Sym times, others;
    bool wants_low;
} Goal;

static bool make_goal(Algebra *alg, Sym a, Term x, Goal *goal) {
    *goal = (Goal){.alg = alg};
    x.coefficient = 1;
    split_multiples(alg, a, x, &goal->times, &goal->others);
    goal->wants_low = lowest(alg, goal->times) >= 0;
    return !sym_is(goal->times, 0) && (goal->wants_low || highest(alg, goal->times) <= 0);
}

// The goal's bound, given that `limit` bounds `scale * x` on the wanted side. scale >= 0.
static int64_t bound_by(const Goal *goal, Sym scale, Sym limit) {
    Algebra *alg = goal->alg;
    Sym times = goal->times;
    if (term_count(scale) == 1 && scale.constant == 0) {
        Sym quotient;
        Sym left;
        split_multiples(alg, times, scale.rest->terms[0], &quotient, &left);
        if (sym_is(left, 0) && scale.rest->terms[0].coefficient > 0 && lowest(alg, scale) > 0) {
            times = quotient;
            scale = sym_static(1);
        }
    }
    Sym replaced;
    Sym others;
    if (!try_multiply(alg, times, limit, &replaced) ||
        !try_multiply(alg, scale, goal->others, &others) ||
        !try_combine(alg, 1, replaced, 1, others, &replaced))
        return INT64_MIN;
    const int64_t bound = lowest(alg, replaced);
    if (bound == INT64_MIN)
        return bound;
    if (!scale.rest)
        return ceiling_div(bound, scale.constant);
    return bound > 0 ? 1 : lowest(alg, scale) > 0 ? bound : INT64_MIN;
}

static int64_t bound_at(const Goal *goal, Sym limit) {
    return bound_by(goal, sym_static(1), limit);
}

static int64_t bound_quotient(const Goal *goal, Sym x, Sym divisor) {
    Algebra *alg = goal->alg;
    const int64_t least = lowest(alg, divisor);
    // The remainder is `residue` plus a multiple of `step`, so it keeps clear of the ends.
    const Congruence known = estimate(alg, x).congruence;
    const int64_t step = divisor.rest ? 1 : gcd64(known.modulus, divisor.constant);
    Sym limit;
    if (least < 0 || step == 0 ||
        !try_combine(alg, 1, x, -1, sym_static(floor_mod(known.residue, step)), &limit))
        return INT64_MIN;
    if (!goal->wants_low) {
        bool is_natural = divisor.rest && lowest(alg, x) >= 0;
        int64_t bound = least > 0 || is_natural ? bound_by(goal, divisor, limit) : INT64_MIN;
        return is_natural ? max64(bound, bound_at(goal, x)) : bound;
    }
    if (least == 0 || !try_combine(alg, 1, limit, -1, divisor, &limit) ||
        !try_combine(alg, 1, limit, 1, sym_static(step), &limit))
        return INT64_MIN;
    return bound_by(goal, divisor, limit);
}

static int64_t bound_remainder(const Goal *goal, Sym x, Sym divisor) {
    Algebra *alg = goal->alg;
    int64_t bound = INT64_MIN;
    if (goal->wants_low || lowest(alg, divisor) < 0)
        return bound;
    if (divisor.rest && divisor.constant != INT64_MIN && lowest(alg, divisor) > 0)
        bound = bound_at(goal, (Sym){divisor.constant - 1, divisor.rest});
    return lowest(alg, x) >= 0 ? max64(bound, bound_at(goal, x)) : bound;
}

// x is a or b. If it is the one on the wanted side both must be tried; if not, either will do.
static int64_t bound_choice(const Goal *goal, Sym a, Sym b, bool needs_both) {
    const int64_t first = bound_at(goal, a);
    if (needs_both)
        return first == INT64_MIN ? first : min64(first, bound_at(goal, b));
    return max64(first, bound_at(goal, b));
}

static int64_t bound_by_definition(const Goal *goal, const Atom *atom) {
    Algebra *alg = goal->alg;
    const Sym a = atom->operands[0];
    const Sym b = atom->operands[1];
    const Sym end = goal->wants_low ? atom_node(atom)->low : atom_node(atom)->high;
    switch (atom->kind) {
    case ATOM_VARIABLE: return end.rest ? bound_at(goal, end) : INT64_MIN;
    case ATOM_DIV: return bound_quotient(goal, a, b);
    case ATOM_MOD: return bound_remainder(goal, a, b);
    case ATOM_MIN: return bound_choice(goal, a, b, goal->wants_low);
    case ATOM_MAX: return bound_choice(goal, a, b, !goal->wants_low);
    case ATOM_SELECT: return bound_choice(goal, b, atom->operands[2], true);
    case ATOM_AND:
    case ATOM_OR:
        if ((sym_possible_bits(alg, a) | sym_possible_bits(alg, b)) > 1)
            return INT64_MIN;
        return bound_choice(goal, a, b, goal->wants_low == (atom->kind == ATOM_AND));
    case ATOM_IS_NEGATIVE:
        if (goal->wants_low ? highest(alg, a) >= 0 : lowest(alg, a) < 0)
            return INT64_MIN;
        return bound_at(goal, sym_static(goal->wants_low));
    default: return INT64_MIN;
    }
}

// Cancels `term` of the fact against the same factors in `a`.
static int64_t bound_by_fact(Algebra *alg, Sym a, Sym fact, Term term) {
    Goal goal;
    if (!make_goal(alg, a, term, &goal) || goal.wants_low != (term.coefficient > 0))
        return INT64_MIN;
    const Congruence known = estimate(alg, fact).congruence;
    Sym limit;
    if (!try_combine(alg, 1, fact, -1,
                     intern_terms(alg, known.modulus ? known.residue : 0, 1, &term), &limit) ||
        !try_combine(alg, goal.wants_low ? -1 : 1, limit, 0, sym_static(0), &limit))
        return INT64_MIN;
    return bound_by(&goal, sym_static((int64_t)magnitude(term.coefficient)), limit);
}

static int64_t eliminate(Algebra *alg, Sym a, const Atom *atom) {
    int64_t best = INT64_MIN;
    for (int i = alg->facts.count - 1; i >= 0; i--) {
        const Fact fact = alg->facts.items[i];
        if (fact.modulus || only_atom(fact.value))
            continue;
        for (int j = 0; j < fact.value.rest->count; j++) {
            const Term term = fact.value.rest->terms[j];
            if (term.factors[term.degree - 1] == atom)
                best = max64(best, bound_by_fact(alg, a, fact.value, term));
        }
    }
    Goal goal;
    if (!make_goal(alg, a, atom_term(atom), &goal))
        return best;
    best = max64(best, bound_by_definition(&goal, atom));
    const Range range = estimate_term(alg, atom_term(atom)).range;
    if (goal.wants_low ? range.low != INT64_MIN : range.high != INT64_MAX)
        best = max64(best, bound_at(&goal, sym_static(goal.wants_low ? range.low : range.high)));
    return best;
}

static int64_t lower_bound(Algebra *alg, const Polynomial *polynomial) {
    PolynomialNode *node = polynomial_node(polynomial);
    if (node->bounded == alg->epoch)
        return node->lower_bound;
    const Sym a = {0, polynomial};
    const Estimate e = estimate(alg, a);
    const Atom *newest = polynomial->terms[0].factors[0];
    bool is_worth_proving = e.is_related;
    for (const Term *term = polynomial->terms; term < polynomial->terms + polynomial->count;
         term++) {
        const Atom *last = term->factors[term->degree - 1];
        newest = last->id > newest->id ? last : newest;
        // Only terms that pull in opposite ways can cancel.
        is_worth_proving |= (term->coefficient > 0) != (polynomial->terms[0].coefficient > 0);
    }
    if (is_worth_proving && alg->proof_steps_left <= 0)
        return e.range.low;
    node->lower_bound = e.range.low; // also what a circular proof sees
    node->bounded = alg->epoch;
    if (!is_worth_proving)
        return e.range.low;
    const bool is_outermost = alg->proof_steps_left-- == PROOF_STEPS;
    int64_t bound = max64(e.range.low, eliminate(alg, a, newest));
    const int64_t modulus = e.congruence.modulus;
    if (bound != INT64_MIN && modulus > 1)
        bound = saturate((Wide)bound +
                         floor_mod(e.congruence.residue - floor_mod(bound, modulus), modulus));
    node->lower_bound = bound;
    if (alg->proof_steps_left <= 0 && !is_outermost)
        node->bounded = 0; // cut short, so it deserves another try
    return bound;
}

int64_t lowest_value(Algebra *alg, Sym a) {
    alg->proof_steps_left = PROOF_STEPS;
    return lowest(alg, a);
}

int64_t highest_value(Algebra *alg, Sym a) {
    alg->proof_steps_left = PROOF_STEPS;
    return highest(alg, a);
}

Range sym_range(Algebra *alg, Sym a) {
    const Range range = {lowest_value(alg, a), highest_value(alg, a)};
    return range.low <= range.high ? range : estimate(alg, a).range;
}

bool sym_known_within(Algebra *alg, Sym a, Range range) {
    const Range rough = estimate(alg, a).range;
    return (rough.high <= range.high || highest_value(alg, a) <= range.high) &&
           (rough.low >= range.low || lowest_value(alg, a) >= range.low);
}

bool sym_plainly_natural(Algebra *alg, Sym a) {
    alg->proof_steps_left = SHORT_PROOF_STEPS;
    return lowest(alg, a) >= 0;
}

bool sym_known_at_most(Algebra *alg, Sym a, Sym b) {
    Sym gap;
    if (!a.rest && !b.rest)
        return a.constant <= b.constant;
    return try_combine(alg, 1, b, -1, a, &gap) &&
           sym_known_within(alg, recombine(alg, gap), (Range){0, INT64_MAX});
}

static void push_fact(Algebra *alg, Sym value, int64_t modulus) {
    if (!value.rest)
        return;
    Fact fact = {value, modulus, ++alg->last_epoch};
    PUSH(alg->ctx, alg->facts, fact);
    alg->epoch = fact.epoch;
}

// Facts about an operation also say something about its operands; `depth` bounds the descent.
static void assume_natural(Algebra *alg, int64_t sign, Sym a, int64_t offset, int depth) {
    if (!try_combine(alg, sign, a, 1, sym_static(offset), &a) || !a.rest)
        return;
    push_fact(alg, a, 0);
    if (depth == 0)
        return;
    for (int i = 0; i < a.rest->count; i++) {
        const Term term = a.rest->terms[i];
        const Atom *atom = term.factors[0];
        if (term.degree > 1 || atom->kind != (term.coefficient > 0 ? ATOM_MIN : ATOM_MAX))
            continue;
        for (int j = 0; j < 2; j++) {
            Sym changed;
            if (try_combine(alg, 1, atom->operands[j], -1, atom_node(atom)->alone, &changed) &&
                try_combine(alg, 1, a, term.coefficient, changed, &changed))
                assume_natural(alg, 1, changed, 0, depth - 1);
        }
        break;
    }
    const Atom *atom = only_atom(a);
    if (!atom || (atom->kind != ATOM_DIV && atom->kind != ATOM_MOD) || atom->operands[1].rest)
        return;
    const Sym x = atom->operands[0];
    const int64_t divisor = atom->operands[1].constant;
    const Range range = estimate(alg, atom_node(atom)->alone).range;
    const bool is_lower = a.rest->terms[0].coefficient > 0;
    const Wide end = is_lower ? -(Wide)range.low * divisor : ((Wide)range.high + 1) * divisor - 1;
    if (atom->kind == ATOM_DIV && fits_64_bits(end))
        assume_natural(alg, is_lower ? 1 : -1, x, (int64_t)end, depth - 1);
    else if (atom->kind == ATOM_MOD && range.low == range.high)
        push_fact(alg, (Sym){x.constant - range.low, x.rest}, divisor);
}

enum { DESCENT = 4, MOST_CONJUNCTS = 256 };

static void assume_zero(Algebra *alg, Sym a) {
    assume_natural(alg, 1, a, 0, DESCENT);
    assume_natural(alg, -1, a, 0, DESCENT);
    for (int i = 0; term_count(a) > 1 && i < a.rest->count; i++) {
        const Sym term = intern_terms(alg, 0, 1, &a.rest->terms[i]);
        Sym others;
        if (!try_combine(alg, 1, a, -1, term, &others))
            continue;
        const Congruence known = estimate(alg, others).congruence;
        if (known.modulus > 1)
            push_fact(alg, (Sym){known.residue, term.rest}, known.modulus);
    }
}

static void assume(Algebra *alg, Sym condition, bool holds, int *conjuncts_left) {
    if (!condition.rest || (*conjuncts_left)-- <= 0)
        return;
    if (condition.constant == 1 && sym_as_atom((Sym){0, negation(alg, condition.rest)})) {
        condition = (Sym){0, negation(alg, condition.rest)};
        holds = !holds;
    }
    const Atom *atom = sym_as_atom(condition);
    const AtomKind kind = atom ? atom->kind : ATOM_VARIABLE;
    const Sym a = atom ? atom->operands[0] : condition;
    if (kind == ATOM_IS_NEGATIVE) {
        assume_natural(alg, holds ? -1 : 1, a, holds ? -1 : 0, DESCENT);
    } else if (kind == ATOM_IS_ZERO && holds) {
        assume_zero(alg, a);
    } else if (kind == (holds ? ATOM_AND : ATOM_OR) &&
               (sym_possible_bits(alg, a) | sym_possible_bits(alg, atom->operands[1])) <= 1) {
        assume(alg, a, holds, conjuncts_left);
        assume(alg, atom->operands[1], holds, conjuncts_left);
    } else {
        if (kind == ATOM_IS_ZERO && lowest_value(alg, a) >= 0)
            assume_natural(alg, 1, a, -1, DESCENT);
        else if (kind == ATOM_IS_ZERO && highest_value(alg, a) <= 0)
            assume_natural(alg, -1, a, -1, DESCENT);
        assume_natural(alg, holds ? 1 : -1, condition, holds ? -1 : 0, DESCENT);
    }
}

void sym_assume(Algebra *alg, Sym condition) {
    int conjuncts_left = MOST_CONJUNCTS;
    assume(alg, condition, true, &conjuncts_left);
}

int sym_fact_count(const Algebra *alg) {
    return alg->facts.count;
}

void sym_forget(Algebra *alg, int fact_count) {
    if (fact_count >= alg->facts.count)
        return;
    alg->facts.count = fact_count;
    alg->epoch = fact_count ? alg->facts.items[fact_count - 1].epoch : 1;
}
