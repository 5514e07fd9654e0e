/* The walk of one thread, on stacks that are built word by word. */
#include "built_jvm.h"
#include "hotspot/frames/mixed_stack.h"

/* push rbp; sub rsp, 32; call; call; add rsp, 32; pop rbp; ret. The second is a leaf call. */
#define BODY "\x55\x48\x83\xec\x20\xe8\x00\x10\x00\x00\xe8\x00\x10\x00\x00\x48\x83\xc4\x20\x5d\xc3"
enum { JAVA_RETURN = 10, LEAF_RETURN = 15 };

/* The last is the thread's entry. */
enum { NO_CFI = NATIVE_CODE, SMASHED, PLAIN, OUTERMOST };

#define BELOW_COMPILED "main:103 [StubRoutines::call_stub] native"
#define BELOW_TOP "inlined:102 caller:101 " BELOW_COMPILED

static struct anchor at; /* The innermost frame so far. */
static struct thread thread;
static struct java_thread java;
static struct built_nmethod caller, top;
static uint64_t main_method;

static void push_return(void)
{
    at.sp -= 16;
    put_word(put_word(at.sp, at.fp), at.pc);
}

static void push_native(uint64_t pc)
{
    push_return();
    at = (struct anchor){.pc = pc, .sp = at.sp - 128, .fp = at.sp};
}

static void push_entry(struct anchor older)
{
    push_native(built.call_stub_return);
    put_word(at.fp - 48, at.sp);
    put_word(put_word(put_word(at.sp, older.sp), older.pc), older.fp);
}

static void push_interpreted(uint64_t method, uint32_t bci)
{
    const uint64_t sender_sp = at.sp;
    at.sp -= 32; /* Locals extend the caller's frame. */
    push_native(built.interpreter_pc);
    put_word(put_word(put_word(at.fp - 24, method), at.sp), sender_sp);
    put_word(at.fp - 64, bcp_of(method, bci));
}

static void push_compiled(uint64_t pc)
{
    push_return();
    at = (struct anchor){.pc = pc, .sp = at.sp + 16 - FRAME_BYTES, .fp = 0xbad};
}

/* Native frames have frame pointers, and their pc says what else the unwinder finds. */
static void step_native(void *self, const struct registers *frame, bool interrupted,
                        struct unwind_step *out)
{
    (void)self, (void)interrupted;
    const struct arch *arch = built.target.arch;
    const uint64_t fp = frame->values[arch->fp];
    *out = (struct unwind_step){.result = frame->pc == PLAIN       ? UNWIND_CALLER
                                          : frame->pc == OUTERMOST ? UNWIND_END
                                                                   : UNWIND_LOST,
                                .trust = TRUST_CFI,
                                .reason = "no caller",
                                .returns_to_data = frame->pc == SMASHED};
    out->caller.pc = memory_word_or_zero(&built.target.memory, fp + 8);
    registers_set(&out->caller, arch->fp, memory_word_or_zero(&built.target.memory, fp));
    registers_set(&out->caller, arch->sp, fp + 16);
}

/* The frames from `at`, with "|" at a gap, and after "!" why any are lost. */
static const char *walk(void)
{
    static char text[1 << 16];
    thread.registers.pc = at.pc;
    registers_set(&thread.registers, built.target.arch->sp, at.sp);
    registers_set(&thread.registers, built.target.arch->fp, at.fp);
    const struct unwinder unwinder = {.step = step_native};
    struct stack stack = {0};
    stack_walk(&(struct stack_source){.target = &built.target,
                                      .unwinder = &unwinder,
                                      .jvm = built.jvm ? built.jvm : open_built_jvm(),
                                      .thread = &thread,
                                      .java = &java},
               &stack);
    char *end = text;
    ck_assert_uint_lt(stack.frames.count, 100);
    VEC_EACH (frame, &stack.frames) {
        end = stpcpy(end, frame->after_gap ? " | " : " ");
        end = frame->site ? append_site(end, frame->site) : stpcpy(end, "native");
    }
    if (stack.lost)
        sprintf(end, " ! %s", stack.lost);
    VEC_FREE(&stack.frames);
    return text + 1;
}

/* Builds the frames of BELOW_TOP. */
static void set_up(void)
{
    build_jvm(21);
    const uint64_t outer = new_method("caller"), inner = new_method("top");
    caller = NEW_NMETHOD(outer, BODY);
    add_pc_desc(&caller, JAVA_RETURN, SCOPES({outer, 10}, {new_method("inlined"), 20}));
    top = NEW_NMETHOD(inner, BODY);
    add_pc_desc(&top, JAVA_RETURN, SCOPES({inner, 50}));
    main_method = new_method("main");
    thread = (struct thread){.tid = 1};
    java = (struct java_thread){.address = NEW("JavaThread", 0), .stack = {STACK_START, STACK_END}};
    at = (struct anchor){.pc = OUTERMOST, .sp = STACK_END - 64};
    push_entry((struct anchor){0});
    push_interpreted(main_method, 30);
    push_compiled(caller.code + JAVA_RETURN);
}

static void leave_java(void)
{
    java.anchor = at;
    push_native(PLAIN);
}

START_TEST(native_and_java_frames_alternate)
{
    const struct anchor older = at;
    push_native(PLAIN);
    push_entry(older);
    push_compiled(top.code + JAVA_RETURN);
    leave_java();
    ck_assert_str_eq(walk(), "native top:105 [StubRoutines::call_stub] native " BELOW_TOP);
}
END_TEST

START_TEST(java_frames_outlive_lost_native_frames)
{
    leave_java();
    push_native(NO_CFI);
    ck_assert_str_eq(walk(), "native | " BELOW_TOP " ! no caller");
}
END_TEST

START_TEST(damage_is_claimed_only_on_the_threads_own_stack)
{
    leave_java();
    push_native(SMASHED);
    ck_assert_ptr_nonnull(strstr(walk(), "damaged"));
    at.sp = METASPACE;
    ck_assert_str_eq(walk(), "native | " BELOW_TOP " ! no caller");
}
END_TEST

START_TEST(a_deoptimized_frame_stands_at_its_original_pc)
{
    put_word(at.sp + ORIGINAL_PC_AT, at.pc);
    const uint64_t slot = at.sp + ORIGINAL_PC_AT;
    at.pc = caller.blob + STUBS_AT;
    leave_java();
    ck_assert_str_eq(walk(), "native " BELOW_TOP);
    put_word(slot, top.code + JAVA_RETURN);
    ck_assert_str_eq(walk(), "native ! a Java frame returns to no readable generated code");
}
END_TEST

START_TEST(a_vframe_array_stands_for_the_frames_that_it_will_become)
{
    const uint64_t array = NEW("vframeArray", declared("TvframeArrayElement"));
    const uint64_t elements = array + declared("FvframeArray::_elements");
    SET(java.address, "JavaThread::_vframe_array_head", array);
    SET(array, "vframeArray::_frames", 2);
    SET(array, "vframeArray::_pc", at.pc);
    SET(array, "vframeArray::_unextended_sp", at.sp);
    put_word(put_word(put_word(put_word(elements, new_method("young")), 70), new_method("old")),
             80);
    push_compiled(built.call_stub_return + 1);
    leave_java();
    ck_assert_str_eq(walk(), "native young:107 old:108 " BELOW_TOP);
}
END_TEST

START_TEST(a_compiled_caller_must_stand_at_a_pc_desc)
{
    at.pc++;
    push_compiled(top.code + JAVA_RETURN);
    leave_java();
    ck_assert_str_eq(walk(),
                     "native top:105 ! the JVM has no record of a call in a compiled frame");
}
END_TEST

/* Each instruction of BODY, and how much of the frame exists before it runs. */
static const struct {
    uint64_t offset, depth;
} INSTRUCTIONS[] = {{0, 8}, {1, 16}, {5, 48}, {10, 48}, {15, 48}, {19, 16}, {20, 8}};

START_TEST(a_top_frame_is_found_at_every_instruction)
{
    const uint64_t caller_sp = at.sp;
    push_return();
    at.pc = top.code + INSTRUCTIONS[_i].offset;
    at.sp = caller_sp - INSTRUCTIONS[_i].depth;
    java.is_busy = true;
    ck_assert_str_eq(walk(), "~top:0 " BELOW_TOP);
}
END_TEST

START_TEST(a_running_interpreted_frame_has_only_the_line_of_its_bcp_register)
{
    enum { R13 = 13 };
    const uint64_t method = new_method("running");
    push_interpreted(method, 10);
    put_word(at.fp - 16, 0);
    ck_assert_str_eq(walk(), "~running:0 " BELOW_TOP);
    registers_set(&thread.registers, R13, bcp_of(method, 90));
    ck_assert_str_eq(walk(), "running:109 " BELOW_TOP);
}
END_TEST

START_TEST(a_scan_shows_no_call_that_has_returned)
{
    const struct anchor below = at;
    push_compiled(top.code + LEAF_RETURN);
    push_native(NO_CFI);
    java.is_busy = true;
    ck_assert_str_eq(walk(), "native | ~top:0 " BELOW_TOP " ! no caller");

    /* A small core need not hold the last_sp of `main`. */
    built.missing = memory_word_or_zero(&built.target.memory, below.sp + FRAME_BYTES - 16) - 16;
    ck_assert_str_eq(walk(), "native | ~top:0 " BELOW_TOP " ! no caller");

    /* An earlier callee, with a larger frame, left its return address in the native frame. */
    const struct built_nmethod returned =
        NEW_NMETHOD(new_method("returned"), "\x48\x83\xc4\x60\x5d\xc3");
    put_word(below.sp - 16 - 0x60 - 8, returned.code);
    ck_assert_str_eq(walk(), "native | " BELOW_TOP " ! no caller");
}
END_TEST

START_TEST(any_word_of_the_stack_may_be_wrong)
{
    push_interpreted(main_method, 0);
    leave_java();
    const uint64_t words[] = {0,
                              UINT64_MAX,
                              at.sp,
                              at.fp,
                              java.anchor.fp,
                              STACK_END - 8,
                              built.interpreter_pc,
                              built.call_stub_return,
                              top.code + JAVA_RETURN,
                              top.blob + STUBS_AT};
    size_t lost = 0;
    for (uint64_t slot = java.anchor.sp; slot < STACK_END; slot += 8) {
        const uint64_t right = memory_word_or_zero(&built.target.memory, slot);
        for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
            put_word(slot, words[i]);
            const char *frames = walk();
            lost += strchr(frames, '!') != NULL;
            /* A stack that is not called lost has reached the thread's entry. */
            ck_assert_msg(strchr(frames, '!') || strstr(frames, "call_stub] native"), "%s", frames);
        }
        put_word(slot, right);
    }
    ck_assert_uint_gt(lost, 50);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("stacks");
    tcase_add_checked_fixture(cases, set_up, close_built_jvm);
    tcase_add_test(cases, native_and_java_frames_alternate);
    tcase_add_test(cases, java_frames_outlive_lost_native_frames);
    tcase_add_test(cases, damage_is_claimed_only_on_the_threads_own_stack);
    tcase_add_test(cases, a_deoptimized_frame_stands_at_its_original_pc);
    tcase_add_test(cases, a_vframe_array_stands_for_the_frames_that_it_will_become);
    tcase_add_test(cases, a_compiled_caller_must_stand_at_a_pc_desc);
    tcase_add_loop_test(cases, a_top_frame_is_found_at_every_instruction, 0,
                        ARRAY_SIZE(INSTRUCTIONS));
    tcase_add_test(cases, a_running_interpreted_frame_has_only_the_line_of_its_bcp_register);
    tcase_add_test(cases, a_scan_shows_no_call_that_has_returned);
    tcase_add_test(cases, any_word_of_the_stack_may_be_wrong);
    return run_cases("stack", cases);
}
