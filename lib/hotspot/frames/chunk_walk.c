#include "hotspot/frames/chunk_walk.h"

#include "hotspot/objects/stack_chunk.h"
#include "process/vouch.h"

/* A chunk can move, so an interpreted frame in it holds word counts in place of stack addresses
 * (relativize_interpreted_frame_metadata in cpu/<cpu>/continuationFreezeThaw_<cpu>.inline.hpp). */
static uint64_t relative(const struct jvm *jvm, uint64_t base, int slot, uint64_t from)
{
    return from + (uint64_t)sign_extend(frame_word(jvm, base, slot), jvm->vm.word) * jvm->vm.word;
}

/* As StackChunkFrameStream::next: a frame's pc and fp are the two words below its sp. */
static bool walk_one_chunk(struct jvm *jvm, const struct stack_chunk *chunk,
                           uint64_t signature_mask, frame_stack *frames)
{
    uint64_t sp = chunk->sp, unextended_sp = sp;
    declare_frames(jvm->vm.target, (struct range){frame_slot(jvm, sp, -2), chunk->end});
    while (sp < chunk->end && frames->count < MAX_FRAMES_PER_THREAD) {
        struct frame frame = {.pc = frame_word(jvm, sp, -1) & ~signature_mask,
                              .sp = unextended_sp,
                              .chunk = chunk->object,
                              .trust = TRUST_VM};
        const uint64_t callee_sp = sp;
        if (range_contains(jvm->code.interpreter, frame.pc)) {
            frame.fp = relative(jvm, sp, -2, frame_slot(jvm, sp, -2));
            if (frame.fp < sp || frame.fp >= frame_slot(jvm, chunk->end, SLOT_CALLER))
                return false;
            frame.site = frame_interpreted_site(jvm, frame.fp);
            const uint64_t first_local = relative(jvm, frame.fp, jvm->bcp_slot + 1, frame.fp);
            const bool is_last = frame_slot(jvm, first_local, 1) >= chunk->end;
            sp = is_last ? chunk->end : frame_slot(jvm, frame.fp, SLOT_CALLER);
            unextended_sp = relative(jvm, frame.fp, SLOT_SENDER_SP, frame.fp);
        } else {
            frame.fp = frame_slot(jvm, sp, -2);
            frame.site = frame_site(jvm, frame.pc, unextended_sp);
            if (!frame.site || (frame.site->kind == SITE_COMPILED && !frame.site->is_exact))
                return false;
            sp = unextended_sp += frame.site->blob->frame_size;
        }
        if (!frame.site || sp <= callee_sp)
            return false;
        VEC_PUSH(frames, frame);
    }
    return true;
}

bool chunk_walk_one(struct jvm *jvm, uint64_t object, frame_stack *frames)
{
    const thread_list *threads = &jvm->vm.target->threads;
    struct stack_chunk chunk;
    frames->count = 0;
    return stack_chunk_read(jvm->heap, object, &chunk) &&
           walk_one_chunk(jvm, &chunk, threads->count ? threads->items->signature_mask : 0, frames);
}

static bool is_call_of(const struct site *site, size_t call, const char *function)
{
    return strcmp(site->calls[call].frame.function, function) == 0;
}

const char *chunk_walk(struct jvm *jvm, uint64_t vthread, uint64_t signature_mask,
                       frame_stack *frames)
{
    enum { MAX_EMPTY_CHUNKS = 64 };
    frames->count = 0;
    struct stack_chunk chunk;
    if (!vthread_tail_chunk(jvm->heap, vthread, &chunk.parent))
        return "its frozen frames cannot be found in the Java heap";
    for (size_t seen = 0; chunk.parent; seen++) {
        if (seen > frames->count + MAX_EMPTY_CHUNKS ||
            !stack_chunk_read(jvm->heap, chunk.parent, &chunk) ||
            !walk_one_chunk(jvm, &chunk, signature_mask, frames))
            return "its frozen frames cannot be read";
    }
    const struct site *last = frames->count ? VEC_LAST(frames)->site : NULL;
    if (last && !is_call_of(last, last->count - 1, "jdk.internal.vm.Continuation.enter"))
        return FRAMES_IN_TRANSIT;
    return NULL;
}

/* JDK 19 has a stub where the others have a method. */
static bool is_yielding(const struct site *site)
{
    return is_call_of(site, 0, "jdk.internal.vm.Continuation.doYield") ||
           is_call_of(site, 0, "cont_doYield");
}

static bool is_waiting(const struct site *site)
{
    return is_call_of(site, 0, "java.lang.Object.wait0");
}

bool chunk_walk_lacks_entry(const struct frame *frames, size_t count)
{
    if (!(is_yielding(frames[0].site) || is_waiting(frames[0].site)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (frames[i].site->kind == SITE_CONTINUATION)
            return false;
    return true;
}

/* Whether a frozen frame stands where a thread leaves its carrier: in a yield, a wait, or on its
 * way into a monitor. Any other is the caller of one that has been thawed. */
static bool is_innermost(struct jvm *jvm, const struct frame *frame, bool in_interpreter)
{
    if (frame->site->kind == SITE_STUB ||
        is_call_of(frame->site, 0, "jdk.internal.vm.Continuation.yield0") ||
        is_waiting(frame->site))
        return true;
    /* Finding a codelet reads them all, which a thread that runs in one has paid for. */
    const struct codelet *codelet =
        in_interpreter ? code_cache_codelet(&jvm->code, frame->pc) : NULL;
    return codelet &&
           (strstr(codelet->name, "monitorenter") || strstr(codelet->name, "method entry"));
}

/* A chunk's sp moves only when a copy is done, so with the innermost frame it has all of them. */
bool chunk_walk_join(struct jvm *jvm, const struct frame *mounted, size_t *count,
                     const frame_stack *frozen)
{
    const bool in_interpreter = *count && range_contains(jvm->code.interpreter, mounted[0].pc);
    if (frozen->count && is_innermost(jvm, &frozen->items[0], in_interpreter)) {
        size_t kept = 0;
        while (kept < *count && (!mounted[kept].site || is_yielding(mounted[kept].site)))
            kept++;
        *count = kept;
        return true;
    }
    for (size_t i = 0; i < *count; i++)
        if (mounted[i].site && mounted[i].site->kind != SITE_STUB && !is_yielding(mounted[i].site))
            return true;
    return false;
}
