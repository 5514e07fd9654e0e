/* ScopeValues and OopMaps, from streams that are written number by number. */
#include "built_jvm.h"
#include "hotspot/frames/debug_info.h"

enum { LOCATION, INT, OOP, LONG, DOUBLE, OBJECT, OBJECT_ID, BOX, MARKER, MERGE };
enum { TYPE_INT = 1, TYPE_OOP = 2, TYPE_NARROW = 9, IN_REGISTER = 0x10, END = 12345, STACK0 = 600 };
enum { MAP_OOP, MAP_NARROW, MAP_SAVED, MAP_DERIVED };

static void set_up(void)
{
    build_jvm(21);
    declare('C', "Location", "oop", TYPE_OOP, "");
    declare('C', "Location", "narrowoop", TYPE_NARROW, "");
    declare('C', "Location", "normal", TYPE_INT, "");
}

/* Writes the numbers up to and including END. */
static uint64_t new_stream(const uint32_t *numbers)
{
    const uint64_t start = allocate(256);
    for (uint64_t at = start; at == start || numbers[-1] != END;)
        at = put_unsigned5(at, *numbers++);
    return start;
}

static const struct {
    uint32_t numbers[16];
    struct scope_value expected;
} VALUES[] = {
    {{LOCATION, 70 << 5 | TYPE_OOP, END}, {VALUE_ON_STACK, 70, false, 0}},
    {{LOCATION, 10 << 5 | IN_REGISTER | TYPE_NARROW, END}, {VALUE_IN_REGISTER, 10, true, 0}},
    {{LOCATION, 3 << 5 | TYPE_INT, END}, {VALUE_BITS_ON_STACK, 3, true, 0}},
    {{LOCATION, 0, END}, {VALUE_OTHER, 0, false, 0}},
    {{INT, 1, END}, {VALUE_BITS, 0, true, UINT32_MAX}},
    {{OOP, 4, END}, {VALUE_CONSTANT, 4, false, 0}},
    {{LONG, 2, 6, END}, {VALUE_BITS, 0, false, 0x300000001}},
    {{DOUBLE, 0xffc, 1, END}, {VALUE_BITS, 0, false, 0x3ff0000080000000}},
    {{MARKER, END}, {VALUE_OTHER, 0, false, 0}},
    {{OBJECT_ID, 7, END}, {VALUE_UNALLOCATED, 7, false, 0}},
    {{OBJECT, 7, OOP, 1, 2, INT, 5, BOX, 8, OOP, 2, 0, END}, {VALUE_UNALLOCATED, 7, false, 0}},
    {{MERGE, 9, INT, 0, OOP, 1, 1, OBJECT_ID, 7, END}, {VALUE_UNALLOCATED, 9, false, 0}},
};

START_TEST(a_value_is_read_to_its_end)
{
    const uint64_t start = new_stream(VALUES[_i].numbers);
    struct vm *vm = &open_built_jvm()->vm;
    struct vm_stream stream = {.vm = vm, .position = start};
    const struct scope_value value = scope_value_read(vm, &stream);
    ck_assert_int_eq(value.kind, VALUES[_i].expected.kind);
    ck_assert_uint_eq(value.number, VALUES[_i].expected.number);
    ck_assert_int_eq(value.narrow, VALUES[_i].expected.narrow);
    ck_assert_uint_eq(value.bits, VALUES[_i].expected.bits);
    ck_assert_uint_eq(vm_stream_unsigned(&stream), END);
}
END_TEST

START_TEST(an_unknown_tag_fails_the_stream)
{
    const uint64_t start = new_stream((const uint32_t[]){MERGE + 1, 0, END});
    struct vm *vm = &open_built_jvm()->vm;
    struct vm_stream stream = {.vm = vm, .position = start};
    ck_assert_int_eq(scope_value_read(vm, &stream).kind, VALUE_OTHER);
    ck_assert(stream.failed);
}
END_TEST

START_TEST(the_class_of_a_nested_object_is_found)
{
    const uint64_t list =
        new_stream((const uint32_t[]){1, OBJECT, 7, OOP, 1, 1, OBJECT, 8, OOP, 2, 0, END});
    struct vm *vm = &open_built_jvm()->vm;
    ck_assert_uint_eq(scope_value_class_of(vm, list, 7).number, 1);
    ck_assert_uint_eq(scope_value_class_of(vm, list, 8).number, 2);
    ck_assert_int_eq(scope_value_class_of(vm, list, 9).kind, VALUE_OTHER);
}
END_TEST

START_TEST(an_oop_map_gives_saved_registers_and_the_receiver)
{
    static const uint32_t VALUES_OF_MAP[] = {
        (STACK0 + 9) << 2 | MAP_OOP,
        (STACK0 + 2) << 2 | MAP_DERIVED,
        10,
        4 << 2 | MAP_OOP,
        (STACK0 + 6) << 2 | MAP_SAVED,
        10,
        (STACK0 + 4) << 2 | MAP_OOP,
        END,
    };
    const uint64_t blob = new_blob("stub", KIND_BUFFER), set = allocate(8), map = allocate(16),
                   list = allocate(8);
    declare('F', "OopMapSet", "_om_data", 0, "address");
    declare('F', "OopMap", "_omv_count", 0, "address");
    declare('F', "OopMap", "_omv_data", 8, "address");
    declare('S', "VMRegImpl", "stack0", built.next_static, "address");
    declare('C', "OopMapValue", "type_bits", 2, "");
    declare('C', "OopMapValue", "oop_value", MAP_OOP, "");
    declare('C', "OopMapValue", "callee_saved_value", MAP_SAVED, "");
    declare('C', "OopMapValue", "derived_oop_value", MAP_DERIVED, "");
    put_word(built.next_static, STACK0);
    SET(blob, "CodeBlob::_oop_maps", set);
    put_word(set, list);
    put_word(list, map);
    put_word(put_word(map, 5), new_stream(VALUES_OF_MAP));
    struct vm *vm = &open_built_jvm()->vm;
    ck_assert_uint_eq(oop_map_saved_register(vm, blob, STACK_START, 10), STACK_START + 24);
    ck_assert_uint_eq(oop_map_saved_register(vm, blob, STACK_START, 11), 0);
    ck_assert_uint_eq(oop_map_receiver(vm, blob, STACK_START), STACK_START + 16);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("debug info");
    tcase_add_checked_fixture(cases, set_up, close_built_jvm);
    tcase_add_loop_test(cases, a_value_is_read_to_its_end, 0, ARRAY_SIZE(VALUES));
    tcase_add_test(cases, an_unknown_tag_fails_the_stream);
    tcase_add_test(cases, the_class_of_a_nested_object_is_found);
    tcase_add_test(cases, an_oop_map_gives_saved_registers_and_the_receiver);
    return run_cases("debug_info", cases);
}
