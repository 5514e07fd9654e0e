#include "walk/survey.h"

#include "hotspot/top_frame.h"
#include "target/live_stack.h"

enum { MAX_STACK_WORDS = 1 << 22 };

struct survey {
    struct java_walk *walk;
    struct jvm *jvm;
    frame_list scratch;
};

static void survey_frame(struct survey *survey, struct frame frame)
{
    survey->scratch.count = 0;
    if (frame.site)
        frame_describe(survey->jvm, survey->walk->vm_thread, &frame, NULL, &survey->scratch);
}

/* As a return address, or the pc of a signal frame or of a leaf call. */
static void survey_code(struct survey *survey, uint64_t pc, uint64_t sp, uint64_t fp)
{
    const struct site *site = frame_site(survey->jvm, pc, sp);
    if (site && site->is_exact)
        survey_frame(survey, (struct frame){pc, sp, fp, site, .trust = TRUST_SCAN});
    java_survey_code(survey->walk, pc);
}

/* Whether the slot could be an interpreted frame's fp, judging by the stack alone. */
static bool resembles_fp(const struct survey *survey, uint64_t slot)
{
    const struct jvm *jvm = survey->jvm;
    const uint64_t pc = frame_word(jvm, slot, SLOT_RETURN_ADDRESS) & ~survey->walk->signature_mask;
    return code_cache_contains(&jvm->code, pc) &&
           range_contains(survey->walk->stack, frame_word(jvm, slot, SLOT_SENDER_SP));
}

static void survey_interpreted(struct survey *survey, uint64_t fp)
{
    struct jvm *jvm = survey->jvm;
    const struct site *site = frame_interpreted_site(jvm, fp);
    const struct method *method = site ? method_at(jvm, site->calls[0].method) : NULL;
    survey_frame(survey, (struct frame){.sp = fp, .fp = fp, .site = site});
    /* The bcp of the running frame is in a register, so any line can be needed. */
    if (method && !frame_word(jvm, fp, SLOT_LAST_SP))
        method_line(jvm, method, UINT32_MAX);
}

static void survey_words(struct survey *survey, uint64_t sp, uint64_t end)
{
    struct jvm *jvm = survey->jvm;
    uint64_t slot = align_down(sp, jvm->vm.target->arch->word_size), word;
    for (size_t i = 0;
         i < MAX_STACK_WORDS && slot < end && memory_word(jvm->vm.memory, slot, &word);
         i++, slot = frame_slot(jvm, slot, 1)) {
        word &= ~survey->walk->signature_mask;
        if (!code_cache_contains(&jvm->code, word))
            continue;
        const uint64_t link = frame_slot(jvm, slot, -SLOT_RETURN_ADDRESS);
        const uint64_t fp = frame_word(jvm, link, SLOT_LINK);
        survey_code(survey, word, frame_slot(jvm, slot, 1), fp);
        if (resembles_fp(survey, link)) {
            survey_code(survey, word, frame_word(jvm, link, SLOT_SENDER_SP), fp);
            survey_interpreted(survey, link);
        }
    }
}

void survey_stack(struct java_walk *walk, const struct thread *thread,
                  const struct registers *registers)
{
    const struct arch *arch = walk->jvm->vm.target->arch;
    struct survey survey = {.walk = walk, .jvm = walk->jvm};
    uint64_t sp = registers->values[arch->sp];
    if (arch->has_link_register)
        java_survey_code(walk, registers->values[arch->link_register] & ~walk->signature_mask);
    /* A signal handler may have a stack of its own, with the frame of the signal at its end. */
    for (int i = 0; i < MAX_STACK_SWITCHES && sp && !range_contains(walk->stack, sp); i++) {
        const uint64_t top = sp;
        survey_words(&survey, top, live_stack_foreign(walk->jvm->vm.target, thread, &sp).end);
    }
    if (range_contains(walk->stack, sp))
        survey_words(&survey, sp, walk->stack.end);
    VEC_FREE(&survey.scratch);
    vm_get(&walk->jvm->vm, THREAD_POLL_PC, walk->vm_thread);
    vm_get(&walk->jvm->vm, THREAD_EXCEPTION_PC, walk->vm_thread);
    java_walk_deoptimizing(walk);
}
