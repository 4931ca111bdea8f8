// Thread-value layouts as digits, checked element by element on random tiles.
#include "tile/spread.h"

#include "test/algebra/fixture.h"

enum { ROUNDS = 300 };

static Spread random_default(int *threads) {
    TileShape shape = {.rank = (int)pick(1, 3)};
    for (int mode = 0; mode < shape.rank; mode++)
        shape.extents[mode] = pick(0, 1) ? pick(1, 12) : 1 << pick(0, 3);
    *threads = (int)pick(1, 96);
    return spread_default(&context, shape, (int)pick(0, shape.rank - 1), 4 << pick(0, 4), *threads);
}

// The index in the tile of what a thread holds as one of its values, or -1 in the overhang.
static int64_t element(const Spread *spread, int64_t thread, int64_t value, int ignored_mode) {
    Point first = digits_point(spread->threads, thread);
    Point second = digits_point(spread->values, value);
    int64_t index = 0;
    for (int mode = spread->shape.rank - 1; mode >= 0; mode--) {
        int64_t at = first.at[mode] + second.at[mode];
        if (at >= spread->shape.extents[mode])
            return -1;
        if (mode != ignored_mode)
            index = index * spread->shape.extents[mode] + at;
    }
    return index;
}

static void the_default_holds_each_element_once(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        start_afresh((uint64_t)round);
        int threads = 0;
        Spread spread = random_default(&threads);
        assert_in_range(digits_count(spread.threads), 1, threads);
        int *counts = NEW_ARRAY(&context, int, tile_size(spread.shape) + 1);
        for (int64_t thread = 0; thread < digits_count(spread.threads); thread++)
            for (int64_t value = 0; value < digits_count(spread.values); value++)
                counts[element(&spread, thread, value, -1) + 1]++;
        for (int64_t i = 1; i <= tile_size(spread.shape); i++)
            assert_int_equal(counts[i], 1);

        Spread again = spread_from_layout(alg, spread.shape, spread_layout(alg, &spread));
        assert_true(digits_same(again.threads, spread.threads));
        assert_true(digits_same(again.values, spread.values));
    }
    context_free(&context);
}

static void a_collapsed_mode_broadcasts_back(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        start_afresh((uint64_t)round);
        Spread whole = random_default(&(int){0});
        int mode = (int)pick(0, whole.shape.rank - 1);
        Spread part = spread_collapse(&context, &whole, mode);
        const int *sources = spread_match(&context, &part, &whole);
        assert_non_null(sources);
        for (int64_t thread = 0; thread < digits_count(whole.threads); thread++)
            for (int64_t value = 0; value < digits_count(whole.values); value++)
                if (element(&whole, thread, value, mode) >= 0)
                    assert_int_equal(element(&part, thread, sources[value], mode),
                                     element(&whole, thread, value, mode));
    }
    context_free(&context);
}

static void rows_do_not_match_columns(void **state) {
    (void)state;
    start_afresh(0);
    TileShape shape = {2, {32, 64}};
    Spread rows = spread_default(&context, shape, 1, 16, 128);
    Spread columns = spread_default(&context, shape, 0, 16, 128);
    assert_string_equal(spread_string(alg, &rows), "((8,16),(8,2)):((256,1),(32,16))");
    assert_null(spread_match(&context, &rows, &columns));
    context_free(&context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_holds_each_element_once),
        cmocka_unit_test(a_collapsed_mode_broadcasts_back),
        cmocka_unit_test(rows_do_not_match_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
