/* From a pc to its blob, and to the calls that it stands for. */
#include "built_jvm.h"

#define NOPS "\x90\x90\x90\x90"
#define CALL "\xe8\x00\x10\x00\x00"
#define POLL "\x41\x85\x02\x90"

static const char *text_of(const struct site *site)
{
    static char text[256];
    ck_assert_ptr_nonnull(site);
    append_site(text, site);
    return text;
}

START_TEST(every_pc_of_a_live_blob_finds_it)
{
    build_jvm(17);
    const uint64_t live = new_blob("live", KIND_BUFFER), freed = new_blob("freed", KIND_BUFFER);
    SET(freed - declared("THeapBlock"), "HeapBlock::Header::_used", 0);
    struct code_cache *code = &open_built_jvm()->code;
    for (uint64_t pc = live + CODE_AT; pc < freed - declared("THeapBlock"); pc++)
        ck_assert_str_eq(code_cache_blob(code, pc)->name, "live");
    ck_assert_ptr_null(code_cache_blob(code, live + CODE_AT - 1));
    ck_assert_ptr_null(code_cache_blob(code, freed + CODE_AT));
    ck_assert_ptr_null(code_cache_blob(code, built.next_block));
    ck_assert_ptr_null(code_cache_blob(code, NATIVE_CODE));
    ck_assert_int_eq(code_cache_blob(code, built.interpreter_pc)->kind, BLOB_INTERPRETER);
    ck_assert_str_eq(code_cache_codelet(code, built.interpreter_pc)->name, "Interpreter: iadd");
}
END_TEST

static const struct {
    const char *name;
    uint64_t kind;
    enum blob_kind by_name, by_kind;
} BLOBS[] = {
    {"I2C/C2I adapters", KIND_ADAPTER, BLOB_ADAPTER, BLOB_ADAPTER},
    {"I", KIND_ADAPTER, BLOB_OTHER, BLOB_ADAPTER},
    {"polling_page_return_handler_blob", KIND_SAFEPOINT, BLOB_OTHER, BLOB_SAFEPOINT},
    {"SafepointBlob", KIND_BUFFER, BLOB_SAFEPOINT, BLOB_OTHER},
    {"StubRoutines (continuation stubs)", KIND_BUFFER, BLOB_THAW, BLOB_THAW},
};

START_TEST(an_exported_kind_counts_for_more_than_a_name)
{
    const bool is_exported = _i % 2;
    build_jvm(25);
    if (is_exported) {
        declare('C', "CodeBlobKind", "Adapter", KIND_ADAPTER, "");
        declare('C', "CodeBlobKind", "Safepoint", KIND_SAFEPOINT, "");
    }
    const uint64_t blob = new_blob(BLOBS[_i / 2].name, BLOBS[_i / 2].kind);
    ck_assert_int_eq(code_cache_blob(&open_built_jvm()->code, blob + CODE_AT)->kind,
                     is_exported ? BLOBS[_i / 2].by_kind : BLOBS[_i / 2].by_name);
}
END_TEST

START_TEST(a_pc_desc_gives_every_scope_in_both_encodings)
{
    build_jvm(_i ? 21 : 17);
    const uint64_t top = new_method("top"), middle = new_method("middle"),
                   leaf = new_method("leaf");
    struct built_nmethod nmethod = NEW_NMETHOD(top, CALL CALL CALL CALL);
    add_pc_desc(&nmethod, 5, SCOPES({top, 0}));
    add_pc_desc(&nmethod, 10, SCOPES({top, 19}, {middle, 255}, {leaf, 40}));
    add_pc_desc(&nmethod, 15, SCOPES({top, UINT32_MAX}));
    add_pc_desc(&nmethod, 20, SCOPES({top, 10}, {leaf, METHOD_SIZE + 1}));
    struct jvm *jvm = open_built_jvm();
    ck_assert_str_eq(text_of(site_of_return(jvm, nmethod.code + 5)), "top:100");
    ck_assert_str_eq(text_of(site_of_return(jvm, nmethod.code + 10)),
                     "leaf:104 middle:125 top:101");
    /* The entry of a synchronized method has bci -1. */
    ck_assert_str_eq(text_of(site_of_return(jvm, nmethod.code + 15)), "top:100");
    /* A bci past the end of its method discredits the whole chain. */
    ck_assert_str_eq(text_of(site_of_return(jvm, nmethod.code + 20)), "~top:0");
}
END_TEST

/* Code of `top` with PcDescs at offsets 5 and 18, both within inlined calls of `middle`.
 * The pc is at offset 9. */
static const struct {
    char code[20];
    uint32_t top_bcis[2], middle_bcis[2];
    const char *expected;
} GAPS[] = {
    /* Between two calls of one activation. */
    {CALL NOPS NOPS CALL, {10, 10}, {30, 50}, "~middle:0 ~top:101"},
    /* Between two activations. */
    {CALL NOPS NOPS CALL, {10, 20}, {30, 50}, "~top:0"},
    /* Between two turns of an unrolled loop, which may be in either method. */
    {CALL NOPS NOPS CALL, {10, 10}, {30, 30}, "~top:0"},
    {CALL NOPS NOPS CALL, {10, 10}, {50, 30}, "~top:0"},
    /* The next PcDesc is an uncommon trap, past the return. */
    {CALL NOPS "\x90\x90\x90\xc3" CALL, {10, 10}, {30, 50}, "~top:0"},
    /* The one before is an uncommon trap. */
    {CALL "\xf4\x90\x90\x90" NOPS CALL, {10, 10}, {30, 50}, "~top:0"},
    /* The code jumps over the pc. */
    {CALL "\xeb\x06\x90\x90" NOPS CALL, {10, 10}, {30, 50}, "~top:0"},
    /* In a loop of `middle`, after its poll. */
    {"\x90" NOPS POLL "\x90\x90\x75\xf8" CALL, {10, 40}, {LOOP_BCI, 0}, "~middle:0 ~top:101"},
    /* Past the end of that loop. */
    {"\x90" NOPS "\x85\x02\x75\xfc" NOPS CALL, {10, 40}, {LOOP_BCI, 0}, "~top:0"},
    /* The same code, but the PcDesc is at no backward branch, so the loop may be that of `top`. */
    {"\x90" NOPS POLL "\x90\x90\x75\xf8" CALL, {10, 40}, {30, 0}, "~top:0"},
    /* A slow path of the backward branch, which is a call and no poll. */
    {CALL NOPS "\x90\x90\xeb\xf3" CALL, {10, 40}, {LOOP_BCI, 0}, "~top:0"},
};

START_TEST(between_pc_descs_only_live_scopes_are_shown)
{
    build_jvm(21);
    const uint64_t top = new_method("top"), middle = new_method("middle");
    struct built_nmethod nmethod = NEW_NMETHOD(top, GAPS[_i].code);
    for (size_t i = 0; i < 2; i++)
        add_pc_desc(&nmethod, i ? 18 : 5,
                    SCOPES({top, GAPS[_i].top_bcis[i]}, {middle, GAPS[_i].middle_bcis[i]}));
    struct jvm *jvm = open_built_jvm();
    const struct blob *blob = code_cache_blob(&jvm->code, nmethod.code);
    ck_assert_str_eq(text_of(site_of_instruction(jvm, blob, nmethod.code + 9, true)),
                     GAPS[_i].expected);
    ck_assert_str_eq(text_of(site_of_return(jvm, nmethod.code + 9)), GAPS[_i].expected);
    ck_assert_str_eq(text_of(site_of_instruction(jvm, blob, nmethod.code + 1, true)), "~top:0");
}
END_TEST

START_TEST(a_scope_that_is_its_own_sender_ends)
{
    build_jvm(17);
    const uint64_t top = new_method("top");
    struct built_nmethod nmethod = NEW_NMETHOD(top, CALL);
    const uint64_t scope = nmethod.next_scope = nmethod.scopes + 1;
    add_pc_desc(&nmethod, 5, SCOPES({top, 10}));
    put_unsigned5(scope, 1);
    ck_assert_str_eq(text_of(site_of_return(open_built_jvm(), nmethod.code + 5)), "~top:0");
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("sites");
    tcase_add_checked_fixture(cases, NULL, close_built_jvm);
    tcase_add_test(cases, every_pc_of_a_live_blob_finds_it);
    tcase_add_loop_test(cases, an_exported_kind_counts_for_more_than_a_name, 0,
                        2 * ARRAY_SIZE(BLOBS));
    tcase_add_loop_test(cases, a_pc_desc_gives_every_scope_in_both_encodings, 0, 2);
    tcase_add_loop_test(cases, between_pc_descs_only_live_scopes_are_shown, 0, ARRAY_SIZE(GAPS));
    tcase_add_test(cases, a_scope_that_is_its_own_sender_ends);
    return run_cases("site", cases);
}
