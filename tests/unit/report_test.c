/* Findings and formats on reports that no real process would be so kind as to produce. */
#include "render/render.h"
#include "report/signature.h"
#include "report/wait_graph.h"

#include <check.h>
#include <json.h>
#include <signal.h>

#include "base/text.h"
#include "run.h"

static struct report report;

static void forget_report(void)
{
    report_free(&report);
}

/* One frame for each letter: Java methods in lower case, native functions in upper case. */
static struct report_thread *add_thread(const char *letters)
{
    struct report_thread *thread = report_add_thread(&report);
    thread->tid = (int32_t)report.threads.count;
    thread->frame_count = strlen(letters);
    thread->frames = arena_alloc(&report.arena, thread->frame_count * sizeof *thread->frames);
    for (size_t i = 0; letters[i]; i++)
        thread->frames[i] = (struct source_frame){
            .kind = letters[i] >= 'a' ? FRAME_JAVA : FRAME_NATIVE,
            .function = arena_printf(&report.arena, "App.%c", letters[i]),
        };
    return thread;
}

static void wait_for(struct report_thread *thread, const struct report_thread *owner)
{
    thread->wait = (struct report_wait){
        .kind = WAIT_SYNCHRONIZER, .lock.address = 8 * (uint64_t)owner->tid, .owner = owner};
}

static void add_cycle(size_t length, const char *letters)
{
    const size_t first = report.threads.count;
    for (size_t i = 0; i < length; i++)
        add_thread(letters);
    for (size_t i = 0; i < length; i++)
        wait_for(report.threads.items[first + i], report.threads.items[first + (i + 1) % length]);
}

/* It lasts as long as the report. */
static char *rendered(struct render_options options)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct renderer *renderer = render_open(file, &options);
    render_report(renderer, &report);
    ck_assert_int_eq(render_close(renderer), 0);
    fclose(file);
    return arena_strdup(&report.arena, text);
}

static void assert_has(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "no '%s' in:\n%.3000s", part, text);
}

static bool waits_for_itself(const struct report_thread *thread)
{
    const struct report_thread *at = thread;
    for (size_t step = 0; step < report.threads.count && at->wait.owner && !at->wait.timed; step++)
        if ((at = at->wait.owner) == thread)
            return true;
    return false;
}

START_TEST(deadlocks_are_exactly_the_cycles_of_untimed_waits)
{
    enum { THREADS = 24 };
    unsigned seed = (unsigned)_i;
    for (size_t i = 0; i < THREADS; i++)
        add_thread("a");
    VEC_EACH (thread, &report.threads) {
        if (rand_r(&seed) % 10)
            wait_for(*thread, report.threads.items[rand_r(&seed) % THREADS]);
        (*thread)->wait.timed = rand_r(&seed) % 10 == 0;
    }
    struct wait_graph graph;
    wait_graph_build(&graph, &report);
    size_t expected = 0, found = 0;
    VEC_EACH (thread, &report.threads)
        expected += waits_for_itself(*thread);
    VEC_EACH (cycle, &graph.deadlocks)
        for (size_t i = 0; i < cycle->count; i++, found++)
            ck_assert(waits_for_itself(cycle->items[i]->thread) &&
                      cycle->items[i]->owner == cycle->items[(i + 1) % cycle->count]->thread);
    ck_assert_uint_eq(found, expected);
    wait_graph_free(&graph);
}
END_TEST

START_TEST(the_first_screen_names_every_kind_of_fault_at_once)
{
    const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    report.jvm = (struct report_jvm){.present = true, .safepoint_pending = true};
    report.crash = (struct report_crash){.thread = add_thread(letters), .signal = SIGBUS};
    for (int i = 0; i < 20; i++) {
        add_cycle((size_t[]){2, 3, 5, 500}[_i], letters);
        add_thread(letters)->java.holds_up_safepoint = true;
        wait_for(add_thread(letters), report.threads.items[i]);
    }
    diagnostics_warn(&report.diagnostics, "the core is cut short");
    char *text = rendered((struct render_options){0}), *end = text;
    for (int line = 0; line < 40; line++)
        end = strchr(end, '\n') + 1;
    *end = '\0';
    assert_has(text, "CRASH: SIGBUS");
    assert_has(text, " => App.a");
    assert_has(text, "20 deadlocks");
    assert_has(text, "DEADLOCK: ");
    assert_has(text, "has not stopped");
    assert_has(text, "CONTENTION: 2 threads");
    assert_has(text, "cut short");
}
END_TEST

static const struct {
    const char *letters, *expected;
} recursions[] = {
    {"xaaaaay", "  | App.a(Unknown Source)\n  + recursion: this frame 5 times\n    App.y"},
    {"abcabcabcab", "  + recursion: these 3 frames 3 times\n    App.a(Unknown Source)\n    App.b"},
    {"aaaabaaaabaaaab", "these 5 frames 3 times"},
    {"ababx", "    App.a(Unknown Source)\n    App.b(Unknown Source)\n    App.a"},
};

START_TEST(recursion_is_folded)
{
    add_thread(recursions[_i].letters);
    assert_has(rendered((struct render_options){0}), recursions[_i].expected);
    ck_assert_ptr_null(strstr(rendered((struct render_options){.full = true}), "recursion"));
}
END_TEST

START_TEST(a_group_claims_only_what_all_its_members_share)
{
    struct frame_lock locks[] = {{.address = 8, .class_name = "A"},
                                 {.address = 16, .class_name = "A"}};
    for (size_t i = 0; i < 2; i++) {
        struct source_frame *frames = add_thread("ab")->frames;
        frames[0].mode = i ? MODE_C1 : MODE_C2;
        frames[1].mode = MODE_C2;
        report_prepend_lock(&report, &frames[0], locks[i]);
    }
    add_thread("ab")->frames[1].line = 7;
    const char *text = rendered((struct render_options){0});
    assert_has(text, "2 threads \"thread-1\", \"thread-2\": running [whole stack]\n"
                     "    App.a(Unknown Source)\n"
                     "      - locked <several objects> (a A)\n"
                     "    App.b(Unknown Source) [c2]\n");
    assert_has(text, "\"thread-3\" (tid 3)");
}
END_TEST

START_TEST(a_jvm_thread_that_is_stuck_in_a_write_is_not_idle)
{
    report.jvm.present = true;
    for (int i = 0; i < 2; i++) {
        struct report_thread *thread = add_thread("A");
        thread->frames[0].module = "/jdk/libjvm.so";
        thread->name = i ? "asleep" : "writing";
        thread->in_system_call = true;
        thread->in_futex = i;
    }
    const char *text = rendered((struct render_options){0});
    assert_has(text, "\"writing\" (tid 1): in a system call");
    assert_has(text, "1 idle JVM thread (--full shows them): asleep\n");
}
END_TEST

START_TEST(a_thread_that_is_reporting_its_stop_does_not_hold_up_the_safepoint)
{
    report.jvm.safepoint_pending = true;
    struct report_thread *stopping = add_thread("ABa");
    stopping->java.holds_up_safepoint = stopping->in_futex = true;
    stopping->frames[1].function = "SafepointSynchronize::block(JavaThread*)";
    add_thread("a")->java.holds_up_safepoint = true;
    assert_has(rendered((struct render_options){0}), "held up by 1 thread\n  \"thread-2\"");
}
END_TEST

START_TEST(doubt_is_visible)
{
    struct report_thread *thread = add_thread("aB");
    thread->frames[0].approximate = true;
    thread->frames[1].trust = TRUST_SCAN;
    thread->frames[1].after_gap = true;
    thread->end = END_LOST;
    thread->end_reason = "no unwind data";
    assert_has(rendered((struct render_options){0}),
               "[stack not whole]\n    App.a(Unknown Source) [approximate]\n"
               "    !! frames are lost here\n    App.B [found by scan]\n"
               "    !! stack lost: no unwind data\n");
    assert_has(rendered((struct render_options){.explain = true}), "stack lost: no unwind data");
    assert_has(rendered((struct render_options){.format = FORMAT_JSTACK}), "\tat [lost].frames(");
    ck_assert_str_eq(rendered((struct render_options){.format = FORMAT_FOLDED}),
                     "[lost];App.B;[lost];App.a 1\n");
}
END_TEST

static const char *signature_of(const char *letters, bool stack_overflow)
{
    char signature[CRASH_SIGNATURE_SIZE];
    report.crash = (struct report_crash){
        .thread = add_thread(letters), .signal = SIGSEGV, .stack_overflow = stack_overflow};
    crash_signature(&report, signature);
    return arena_strdup(&report.arena, signature);
}

START_TEST(a_signature_follows_the_fault_and_not_its_circumstances)
{
    ck_assert_str_eq(signature_of("ABabcd", false), signature_of("ABabxy", false));
    ck_assert_str_ne(signature_of("ABab", false), signature_of("ACab", false));
    ck_assert_str_ne(signature_of("ABab", false), signature_of("ABac", false));
    ck_assert_str_eq(signature_of("XABABABABABa", true), signature_of("BABABABABABABa", true));
    ck_assert_str_ne(signature_of("ABABABABABa", true), signature_of("ACACACACACa", true));
}
END_TEST

static void fill_with(const char *name)
{
    add_cycle(2, "aB");
    const struct frame_lock lock = {.address = 8, .class_name = name, .mirror_of = name};
    VEC_EACH (each, &report.threads) {
        struct report_thread *thread = *each;
        thread->name = thread->end_reason = name;
        thread->end = END_LOST;
        thread->wait.lock = lock;
        thread->kernel_frames = arena_copy(&report.arena, &name, sizeof name);
        thread->kernel_frame_count = 1;
        for (struct source_frame *frame = thread->frames; frame < thread->frames + 2; frame++) {
            frame->function = frame->signature = frame->module = frame->file = name;
            report_prepend_lock(&report, frame, lock);
        }
    }
    report.process.name = name;
    report.jvm = (struct report_jvm){.present = true, .name = name, .version = name, .gc = name};
    report.crash.thread = report.threads.items[0];
    VEC_PUSH(&report.modules, (struct module_summary){name, name, 0, 0, name, name, name});
    diagnostics_warn(&report.diagnostics, "%s", name);
    diagnostics_note(&report.diagnostics, "core", name, name);
}

START_TEST(no_name_escapes_from_any_format)
{
    fill_with(
        "\033[2J\r\x7f\xc2\x9b\xe2\x80\xa8\xff\xed\xa0\x80\nFORGED;FORGED<img>\"%s caf\xc3\xa9");
    const struct render_options options = {
        .format = (enum format)(_i / 2), .explain = _i % 2, .signatures = true, .several = _i % 2};
    char *text = rendered(options);
    assert_has(text, "caf\xc3\xa9");
    ck_assert_ptr_null(strstr(text, "\nFORGED"));
    ck_assert(options.format != FORMAT_HTML || !strstr(text, "<img"));
    ck_assert(options.format != FORMAT_FOLDED || !strstr(text, ";FORGED"));
    if (options.format == FORMAT_JSON) {
        json_object *root = json_tokener_parse(text), *name = NULL;
        ck_assert_int_eq(json_pointer_get(root, "/threads/0/name", &name), 0);
        assert_has(json_object_get_string(name), "\033[2J\r\x7f\xc2\x9b\xe2\x80\xa8\xef\xbf\xbd");
        json_object_put(root);
    }
    for (char *line; (line = strsep(&text, "\n\t"));)
        ck_assert_msg(text_is_harmless(line), "%s", line);
}
END_TEST

START_TEST(escaping_keeps_text_and_spells_out_the_rest)
{
    AUTO_FREE char *text =
        text_escape("\xe6\x97\xa5\xf0\x9f\x98\x80 \033\n\xc2\x85\xff\xc0\x80\xe6");
    ck_assert_str_eq(text,
                     "\xe6\x97\xa5\xf0\x9f\x98\x80 \\u001b\\u000a\\u0085\\xff\\xc0\\x80\\xe6");
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("report");
    tcase_add_checked_fixture(cases, NULL, forget_report);
    tcase_add_loop_test(cases, deadlocks_are_exactly_the_cycles_of_untimed_waits, 0, 16);
    tcase_add_loop_test(cases, the_first_screen_names_every_kind_of_fault_at_once, 0, 4);
    tcase_add_loop_test(cases, recursion_is_folded, 0, ARRAY_SIZE(recursions));
    tcase_add_test(cases, a_group_claims_only_what_all_its_members_share);
    tcase_add_test(cases, a_jvm_thread_that_is_stuck_in_a_write_is_not_idle);
    tcase_add_test(cases, a_thread_that_is_reporting_its_stop_does_not_hold_up_the_safepoint);
    tcase_add_test(cases, doubt_is_visible);
    tcase_add_test(cases, a_signature_follows_the_fault_and_not_its_circumstances);
    tcase_add_loop_test(cases, no_name_escapes_from_any_format, 0, 2 * (FORMAT_HTML + 1));
    tcase_add_test(cases, escaping_keeps_text_and_spells_out_the_rest);
    return run_cases("report", cases);
}
