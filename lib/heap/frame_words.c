#include "heap/frame_words.h"

#include "hotspot/frames/chunk_walk.h"
#include "hotspot/frames/locals.h"

void frame_words_init(struct frame_words *words, struct jvm *jvm, struct object_model *model)
{
    *words = (struct frame_words){.jvm = jvm, .model = model, .variables.jvm = jvm};
}

void frame_words_free(struct frame_words *words)
{
    VEC_FREE(&words->found);
    VEC_FREE(&words->places);
    VEC_FREE(&words->frozen);
    variable_finder_free(&words->variables);
}

/* An address below fp, which chunks and newer JDKs keep as a count of words from there. */
static uint64_t stored_address(const struct jvm *jvm, const struct frame *frame, int slot)
{
    const uint64_t stored = frame_word(jvm, frame->fp, slot);
    return stored > frame->fp
               ? frame->fp + (uint64_t)sign_extend(stored, jvm->vm.word) * jvm->vm.word
               : stored;
}

/* On aarch64 an interpreted frame's sp lies below its whole expression stack, and the callee's
 * locals take the unused part of that. */
static uint64_t interpreted_frame_start(const struct jvm *jvm, const struct frame *frame)
{
    const uint64_t last_sp = stored_address(jvm, frame, SLOT_LAST_SP);
    return last_sp > frame->sp && last_sp < frame->fp ? last_sp : frame->sp;
}

uint64_t frame_words_start(const struct jvm *jvm, const struct frame *frame)
{
    if (frame->site && frame->site->kind == SITE_BYTECODE && !frame->chunk)
        return interpreted_frame_start(jvm, frame);
    return frame->sp - (frame_is_compiled(frame) ? LINK_WORDS * jvm->vm.word : 0);
}

/* Where a frame's register is; 0 if that is unknown. A stub has a map of those that it saves, and a
 * method saves only fp, as freezing does. */
static uint64_t saved_register(struct jvm *jvm, const struct frame *frame,
                               const struct frame *callee, uint32_t number)
{
    if (callee ? callee->between_calls : !frame->chunk)
        return 0;
    const uint64_t saved =
        callee && callee->site->kind == SITE_STUB && callee->site->blob
            ? oop_map_saved_register(&jvm->vm, callee->site->blob->address, callee->sp, number)
            : 0;
    if (saved || number != jvm->abi->fp_number)
        return saved;
    return callee && callee->site->kind == SITE_BYTECODE ? callee->fp
                                                         : frame_slot(jvm, frame->sp, -LINK_WORDS);
}

static bool find_compiled(struct frame_words *words, const struct frame *frame,
                          const struct frame *callee)
{
    struct vm *vm = &words->jvm->vm;
    const struct blob *blob = frame->site->blob;
    const bool is_deoptimized =
        frame->pc == blob->deopt_handlers[0] || frame->pc == blob->deopt_handlers[1];
    const uint64_t pc = is_deoptimized
                            ? memory_word_or_zero(vm->memory, frame->sp + blob->original_pc_offset)
                            : frame->pc;
    if (!oop_map_references(vm, blob, pc, &words->places))
        return false;
    VEC_EACH (place, &words->places) {
        const uint64_t address = place->kind == VALUE_ON_STACK
                                     ? frame->sp + (uint64_t)place->number * STACK_SLOT_SIZE
                                     : saved_register(words->jvm, frame, callee, place->number);
        words->has_all &= address != 0;
        if (address)
            VEC_PUSH(&words->found, (struct frame_word){address, place->narrow});
    }
    return true;
}

/* Of the outermost method of a Java frame. NULL for any other frame. */
static const struct variable_list *variables_of(struct frame_words *words,
                                                const struct frame *frame)
{
    const struct site *site = frame ? frame->site : NULL;
    const struct site_call *call = site && site->count ? &site->calls[site->count - 1] : NULL;
    const struct method *method = call && call->method ? method_at(words->jvm, call->method) : NULL;
    if (!method)
        return NULL;
    const bool is_placed = site->kind == SITE_BYTECODE && !call->frame.approximate;
    return variables_at(&words->variables, method, is_placed ? call->bci : UNKNOWN_BCI);
}

/* The newest operands are the callee's arguments, which it may have dropped. In place of operands a
 * native method has arguments for C, with gaps between them. */
static uint64_t first_operand(struct frame_words *words, const struct frame *frame,
                              const struct frame *callee)
{
    struct jvm *jvm = words->jvm;
    const struct method *method = method_at(jvm, frame->site->calls[0].method);
    const struct variable_list *called = variables_of(words, callee);
    if (!method || method->is_native)
        return frame_slot(jvm, frame->fp, jvm->bcp_slot);
    return frame_slot(jvm, interpreted_frame_start(jvm, frame),
                      called ? (int)called->parameter_slots : 0);
}

/* Of a monitor only the object counts, since its other word need never be written. */
static void add_operands(struct frame_words *words, const struct frame *frame, uint64_t first)
{
    enum { MAX_OPERANDS = 1 << 17 };
    struct jvm *jvm = words->jvm;
    const struct range monitors = {stored_address(jvm, frame, jvm->bcp_slot - 1),
                                   frame_slot(jvm, frame->fp, jvm->bcp_slot - 1)};
    const uint64_t size = vm_value(&jvm->vm, FRAME_LOCK_SIZE);
    const uint64_t object = vm_at(&jvm->vm, FRAME_LOCK_OBJECT, monitors.start);
    for (uint64_t slot = first; slot < frame->fp && words->found.count < MAX_OPERANDS;
         slot += jvm->vm.word)
        if (!range_contains(monitors, slot) || !size || (slot - object) % size == 0)
            VEC_PUSH(&words->found, (struct frame_word){slot, false});
}

/* Its operands and monitors, and its variables but for those that the bytecodes rule out. */
static bool find_interpreted(struct frame_words *words, const struct frame *frame,
                             const struct frame *callee, struct range stack)
{
    const uint64_t word = words->jvm->vm.word;
    const struct variable_list *own = variables_of(words, frame);
    if (frame->between_calls || !own || !range_contains(stack, frame->fp))
        return false;
    add_operands(words, frame, MAX(first_operand(words, frame, callee), stack.start));
    const uint64_t first = locals_first_slot(words->jvm, frame->fp, own->slot_count);
    words->locals = (struct range){first + word - own->slot_count * word, first + word};
    for (uint32_t i = own->slot_count; first && i--;)
        if (i >= MAX_SLOTS || !(own->no_references[i / SLOTS_IN_WINDOW] >> i % SLOTS_IN_WINDOW & 1))
            VEC_PUSH(&words->found, (struct frame_word){first - i * word, false});
    vm_spend(&words->jvm->vm, words->found.count);
    return first && words->jvm->vm.effort_left;
}

bool frame_words_find(struct frame_words *words, const frame_stack *frames,
                      const struct frame *frame, struct range stack)
{
    const struct frame *callee = frame_callee(frames, frame);
    words->found.count = 0;
    words->has_all = true;
    if (!frame->site || frame->interrupted)
        return false;
    if (frame->site->kind == SITE_BYTECODE)
        return find_interpreted(words, frame, callee, stack);
    return frame_is_compiled(frame) && find_compiled(words, frame, callee);
}

/* A stub's frame has only the registers of its caller. */
static bool map_frames(struct frame_words *words, const struct object *chunk, uint8_t *map)
{
    const struct range stack = {chunk->address, chunk->address + chunk->size};
    VEC_EACH (frame, &words->frozen) {
        if (frame->site->kind == SITE_STUB)
            continue;
        if (!frame_words_find(words, &words->frozen, frame, stack) || !words->has_all)
            return false;
        VEC_EACH (found, &words->found)
            object_chunk_map_set(words->model, chunk, map, found->address, found->narrow);
    }
    return true;
}

void frame_words_map_chunk(struct frame_words *words, const struct object *chunk)
{
    /* A heap may have millions of chunks, so each brings an allowance of its own. */
    enum { EFFORT_PER_BYTE = 64 };
    struct vm *vm = &words->jvm->vm;
    const uint64_t effort = vm->effort_left;
    AUTO_FREE uint8_t *map = xcalloc(object_chunk_map_size(chunk), 1);
    if (chunk_walk_one(words->jvm, chunk->address, &words->frozen) && map_frames(words, chunk, map))
        object_chunk_map_add(words->model, chunk, map);
    vm->effort_left = MIN(effort, vm->effort_left + chunk->size * EFFORT_PER_BYTE);
}
