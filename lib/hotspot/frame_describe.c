/* From a physical frame to the calls that a report shows. */
#include "hotspot/frame.h"

static void add_monitors(struct jvm *jvm, uint64_t vm_thread, const struct frame *frame,
                         const struct frame *callee, const struct site_call *call,
                         struct report_frame *out)
{
    const struct site *site = frame->site;
    const bool is_extended = callee && callee->site && callee->site->kind == SITE_BYTECODE;
    const uint64_t lowest = is_extended ? frame_slot(jvm, callee->fp, SLOT_CALLER) : frame->sp;
    struct activation activation = {.method = call->method,
                                    .sp = frame->sp,
                                    .fp = frame->fp,
                                    .home = {frame->chunk, vm_thread, lowest}};
    if (site->kind == SITE_BYTECODE) {
        activation.monitor_top_slot = frame_slot(jvm, frame->fp, jvm->bcp_slot - 1);
    } else if (site->is_exact && (call->monitors || call->frame.mode == MODE_NATIVE)) {
        activation.nmethod = site->blob->address;
        activation.oops = site->blob->oops;
        activation.monitors = call->monitors;
        activation.objects = site->objects;
        if (callee && callee->site && callee->site->kind == SITE_STUB && callee->site->blob &&
            !callee->unsettled) {
            activation.callee_blob = callee->site->blob->address;
            activation.callee_sp = callee->sp;
        }
    } else {
        return;
    }
    monitors_of_frame(jvm->heap, &activation, out);
}

void frame_describe(struct jvm *jvm, uint64_t vm_thread, const struct frame *frame,
                    const struct frame *callee, frame_list *out)
{
    vm_spend(&jvm->vm, frame->site->count);
    for (size_t i = 0; i < frame->site->count; i++) {
        const struct site_call *call = &frame->site->calls[i];
        VEC_PUSH(out, call->frame);
        struct report_frame *added = VEC_LAST(out);
        added->pc = frame->pc;
        if (call->method && !frame->unsettled)
            add_monitors(jvm, vm_thread, frame, callee, call, added);
    }
}
