// What the launcher encodes in a tensor map, and each of TMA's rules.
#include "test/runtime/fixture.h"

#define VIEW "(offset skip) (extents (- K skip) M) (strides ld) (box 64 8) (swizzle 128)"

static CuteStatus launch_view(CuteArgument matrix, int64_t skip) {
    assert_ok(
        load("(tensor A bf16 write (shape M K) (stride ld 1)) (scalar skip int) (names M K ld)"
             "(tensor_map A bf16 " VIEW " (use load)) (tensor_map A u16 " VIEW ")"
             "(grid 1 1 1) (block 1)"));
    CAPTURE(8, 8, 8, 8, 8, sizeof(MockMap), sizeof(MockMap));
    CuteStatus status = LAUNCH(matrix, cute_scalar(CUTE_I64, &skip));
    assert_int_equal(mock_state()->allocations, 0); // a graph capture forbids them
    return status;
}

#define A(rows, columns, stride) MATRIX(CUTE_BF16, 0x1000, rows, columns, stride, 1)
#define LOADED (mock_state()->parameters[5].map)
#define STORED (mock_state()->parameters[6].map)

TEST(maps_follow_the_names) {
    assert_ok(launch_view(A(30, 100, 104), 8));
    assert_int_equal(LOADED.address, 0x1010);
    assert_int_equal(LOADED.rank, 2);
    assert_memory_equal(LOADED.extents, INTS(92, 30), 16);
    assert_int_equal(LOADED.strides[0], 208);
    assert_memory_equal(LOADED.box, ((uint32_t[]){64, 8}), 8);
    assert_int_equal(LOADED.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
    assert_int_equal(LOADED.type, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
    assert_int_equal(STORED.type, CU_TENSOR_MAP_DATA_TYPE_UINT16);
    assert_int_equal(STORED.address, 0x1010);
}

TEST(a_broken_rule_gives_the_numbers) {
    assert_refused(launch_view(A(30, 3466, 3466), 0),
                   "k: TMA cannot reach A: the row stride, 6932 bytes, is not a multiple of 16");
    assert_refused(launch_view(A(30, 64, 64), 3),
                   "k: TMA cannot reach A: the address, 0x1006, is not a multiple of 16");
    assert_refused(
        launch_view(A(2, 64, INT64_C(1) << 39), 0),
        "k: TMA cannot reach A: the row stride, 549755813888 elements, is 2^40 bytes or more");
    assert_refused(
        launch_view(A(2147483649, 64, 64), 0),
        "k: TMA cannot reach A: the extent of dimension 1, 2147483649, is more than 2^31");
    assert_int_equal(mock_state()->launches, 0);
    assert_ok(launch_view(A(2147483648, 64, 64), 0));
}

TEST(the_stride_of_one_row_is_ignored) {
    assert_ok(launch_view(A(1, 3466, 3466), 0));
    assert_int_equal(LOADED.strides[0], 6944);
}

static void assert_maps_stand_in(void) {
    assert_memory_equal(LOADED.extents, INTS(1, 1), 16);
    assert_memory_equal(STORED.extents, INTS(1, 1), 16);
    assert_int_equal(LOADED.strides[0], 16);
    assert_memory_equal((void *)(uintptr_t)LOADED.address, INTS(0, 0), 16);
    assert_in_range(STORED.address, LOADED.address + 16, LOADED.address + 256);
    assert_int_equal(STORED.address % 16, 0);
}

TEST(an_empty_view_loads_zero_and_stores_elsewhere) {
    assert_ok(launch_view(A(30, 0, 3), 0));
    assert_maps_stand_in();
    assert_ok(launch_view(A(0, 5, 5), 0));
    assert_maps_stand_in();
    assert_ok(launch_view(A(30, 64, 64), 99));
    assert_maps_stand_in();
}

TEST(only_small_maps_on_blackwell_have_bit_85_cleared) {
    assert_ok(launch_view(A(512, 64, 128), 0));
    assert_int_equal(LOADED.flags, UINT64_MAX);
    cute_module_unload(module);
    module = NULL;
    cute_device_close(device);
    mock_state()->capability = 100;
    assert_ok(cute_device_open(&device, CUTE_DEVICE_GPU, 0));
    assert_ok(launch_view(A(512, 64, 128), 0));
    assert_int_equal(LOADED.flags, ~(UINT64_C(1) << 21));
    assert_ok(launch_view(A(513, 64, 128), 0));
    assert_int_equal(LOADED.flags, UINT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(maps_follow_the_names),
        CASE(a_broken_rule_gives_the_numbers),
        CASE(the_stride_of_one_row_is_ignored),
        CASE(an_empty_view_loads_zero_and_stores_elsewhere),
        CASE(only_small_maps_on_blackwell_have_bit_85_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
