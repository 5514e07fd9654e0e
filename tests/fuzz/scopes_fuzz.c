/* The compressed streams that describe compiled code: scopes, monitors and their values, oop maps
 * and line tables. An input picks a real compiled frame and a byte of one of its streams, and
 * replaces the stream from there on. */
#include "patched.h"

#include "hotspot/frames/debug_info.h"
#include "hotspot/frames/frame.h"
#include "hotspot/frames/monitors.h"

enum { MAX_SITES = 64 };

struct sites {
    struct frame frames[MAX_SITES];
    address_list stream_bytes[MAX_SITES];
    size_t count;
};

struct overlay {
    const struct memory *original;
    address_list *noting;
    uint64_t address;
    struct span bytes;
};

/* Streams are the only thing that is read a byte at a time. */
static size_t read_overlaid(void *source, uint64_t address, void *out, size_t size)
{
    const struct overlay *overlay = source;
    if (size == 1 && overlay->noting)
        VEC_PUSH(overlay->noting, address);
    if (size != 1 || address - overlay->address >= overlay->bytes.size)
        return overlay->original->read(overlay->original->source, address, out, size);
    *(uint8_t *)out = overlay->bytes.data[address - overlay->address];
    return 1;
}

static void find_sites(const struct patched *sample, struct sites *sites)
{
    struct report report = {0};
    struct addrmap seen = {0};
    struct unwinder *unwinder = native_open(sample->target, &(struct native_options){0});
    stacks_analyse(sample->target, sample->tables, unwinder, &report);
    VEC_EACH (thread, &report.threads)
        for (size_t i = 0; i < (*thread)->frame_count && sites->count < MAX_SITES; i++) {
            const struct source_frame *frame = &(*thread)->frames[i];
            if (frame->mode <= MODE_INTERPRETED || addrmap_find(&seen, frame->pc))
                continue;
            addrmap_add(&seen, frame->pc, 0);
            sites->frames[sites->count++] =
                (struct frame){.pc = frame->pc, .sp = (*thread)->java.last_java_sp};
        }
    addrmap_free(&seen);
    report_free(&report);
    native_close(unwinder);
    if (!sites->count)
        abort();
}

/* Few real frames hold monitors, so the new bytes are also read as a list of those. */
static void decode(const struct patched *sample, struct frame frame, struct overlay *overlay,
                   uint64_t objects_offset)
{
    struct target target = *sample->target;
    target.memory = (struct memory){read_overlaid, overlay, target.memory.word_size};
    struct report report = {0};
    struct jvm *jvm = jvm_open(&target, sample->tables, &report.diagnostics);
    frame_list described = {0};
    const struct blob *blob = code_cache_blob(&jvm->code, frame.pc);
    if ((frame.site = site_of_return(jvm, frame.pc)))
        frame_describe(jvm, 0, &frame, NULL, &described);
    if (blob) {
        oop_map_receiver(&jvm->vm, blob->address, frame.sp);
        const struct activation activation = {.sp = frame.sp,
                                              .oops = blob->oops,
                                              .monitors = overlay->address,
                                              .objects = overlay->address + objects_offset,
                                              .callee_blob = blob->address,
                                              .callee_sp = frame.sp};
        monitors_of_frame(jvm, &activation, &(struct source_frame){0});
    }
    VEC_FREE(&described);
    jvm_close(jvm, NULL);
    report_free(&report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sites all_sites[MAX_JVMS];
    struct cursor input = cursor_at((struct span){data, size}, 0);
    size_t index;
    const struct patched *sample = patched_pick(&input, &index);
    struct sites *sites = &all_sites[index];
    if (!sites->count)
        find_sites(sample, sites);
    const size_t site = cursor_uint(&input, 1) % sites->count;
    address_list *places = &sites->stream_bytes[site];
    if (!places->count)
        decode(sample, sites->frames[site], &(struct overlay){&sample->original, places}, 0);
    if (!places->count)
        return 0;
    struct overlay overlay = {&sample->original,
                              .address = places->items[cursor_uint(&input, 2) % places->count]};
    const uint64_t objects_offset = cursor_uint(&input, 1);
    overlay.bytes = span_slice(input.span, input.position, cursor_remaining(&input));
    decode(sample, sites->frames[site], &overlay, objects_offset);
    return 0;
}
