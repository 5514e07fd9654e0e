#include "render/phrases.h"

#include "report/names.h"
#include "report/origin.h"
#include "report/waits.h"

void put_thread_key(struct writer *out, const struct report_thread *thread)
{
    /* The id of a native thread that has ended may be another's by now. */
    const bool by_java_id = thread->java.is_virtual || thread->java.left_attached;
    writer_put(out, by_java_id ? "j" : "");
    writer_decimal(out, by_java_id ? thread->java.id : (uint32_t)thread->tid);
}

void begin_thread_link(struct writer *out, const struct report_thread *thread)
{
    if (out->markup != MARKUP_HTML)
        return;
    writer_put(out, "<a data-thread=");
    put_thread_key(out, thread);
    writer_put(out, ">");
}

void end_thread_link(struct writer *out)
{
    writer_put(out, out->markup == MARKUP_HTML ? "</a>" : "");
}

void put_thread_name(struct writer *out, const struct report_thread *thread)
{
    begin_thread_link(out, thread);
    writer_put(out, "\"");
    if (thread->name && *thread->name) {
        writer_text_replacing(out, thread->name, '"', "\\\"");
    } else {
        writer_put(out, thread->java.is_virtual ? "virtual-" : "thread-");
        writer_decimal(out, thread->java.is_virtual ? thread->java.id : (uint32_t)thread->tid);
    }
    writer_put(out, "\"");
    end_thread_link(out);
}

void put_thread(struct writer *out, const struct report_thread *thread)
{
    const enum style style = out->style;
    if (style == STYLE_PLAIN)
        writer_style(out, STYLE_NAME);
    put_thread_name(out, thread);
    writer_style(out, style);
    writer_put(out, thread->java.is_virtual ? " (virtual #" : " (tid ");
    writer_decimal(out, thread->java.is_virtual ? thread->java.id : (uint32_t)thread->tid);
    if (thread->java.carrier)
        writer_printf(out, " on tid %" PRId32, thread->java.carrier->tid);
    if (thread->host_tid && thread->host_tid != thread->tid)
        writer_printf(out, ", %" PRId32 " on the host", thread->host_tid);
    writer_put(out, ")");
}

void put_names(struct writer *out, const struct report_thread *const first[NAMES_IN_LIST],
               size_t count)
{
    enum { LETTERS_IN_LIST = 36 };
    size_t listed = 0;
    for (size_t letters = 0; listed < MIN(count, NAMES_IN_LIST); listed++) {
        letters += first[listed]->name ? strlen(first[listed]->name) : 0;
        if (listed && letters > LETTERS_IN_LIST)
            break;
        writer_put(out, listed ? ", " : "");
        put_thread_name(out, first[listed]);
    }
    if (count > listed)
        writer_printf(out, " and %zu more", count - listed);
}

void put_members(struct writer *out, const view_thread_list *members)
{
    const struct report_thread *first[NAMES_IN_LIST] = {members->items[0]->thread};
    if (members->count == 1) {
        put_thread(out, first[0]);
        return;
    }
    for (size_t i = 1; i < MIN(members->count, NAMES_IN_LIST); i++)
        first[i] = members->items[i]->thread;
    writer_style(out, STYLE_NAME);
    writer_count(out, members->count, first[0]->java.is_virtual ? "virtual thread" : "thread");
    writer_style(out, STYLE_PLAIN);
    writer_put(out, " ");
    put_names(out, first, members->count);
}

void put_java_state(struct writer *out, enum java_state state)
{
    writer_put(out, java_state_name(state));
    if (java_state_detail(state)) {
        writer_put(out, " (");
        writer_put(out, java_state_detail(state));
        writer_put(out, ")");
    }
}

static void put_lock_class(struct writer *out, const struct frame_lock *lock)
{
    writer_text(out, lock->class_name ? lock->class_name : "of unknown class");
    if (lock->mirror_of) {
        writer_put(out, " for ");
        writer_text(out, lock->mirror_of);
    }
}

static void put_address(struct writer *out, uint64_t address, unsigned digits)
{
    writer_text(out, "<");
    writer_hex(out, address, digits);
    writer_text(out, ">");
}

void put_pool(struct writer *out, const struct report_pool *pool)
{
    writer_put(out, "pool ");
    if (!pool->name || !*pool->name) {
        writer_text(out, pool->class_name);
        return;
    }
    writer_put(out, "\"");
    writer_text_replacing(out, pool->name, '"', "\\\"");
    writer_put(out, "*\"");
}

/* What is waited for, if that is no lock. */
static void put_awaited(struct writer *out, const struct waiter *waiter)
{
    const struct report_wait *wait = waiter->wait;
    if (waiter->exhausted) {
        writer_printf(out, "an exhausted %s", waiter->exhausted);
    } else if (wait->kind == WAIT_JOIN || wait->kind == WAIT_PTHREAD_JOIN) {
        writer_put(out, wait->kind == WAIT_JOIN ? "Thread.join" : "pthread_join");
    } else {
        writer_put(out, wait->kind == WAIT_OWNERLESS && wait->monitor ? "a notification on "
                        : wait->shared_key                            ? "a "
                                                                      : "");
        writer_text(out,
                    wait->lock.class_name ? wait_object_name(wait->lock.class_name) : "object");
        writer_put(out, wait->shared_key ? "" : " ");
        if (!wait->shared_key)
            put_address(out, wait->lock.address, 1);
    }
}

void put_wanted_lock(struct writer *out, const struct waiter *waiter)
{
    const struct report_wait *wait = waiter->wait;
    if (!wait_is_for_lock(wait)) {
        put_awaited(out, waiter);
        return;
    }
    if (wait->lock.class_initialization) {
        writer_put(out, "initialization of class ");
        writer_text(out, wait->lock.mirror_of);
        return;
    }
    if (wait->kind == WAIT_PTHREAD_MUTEX) {
        writer_put(out, "pthread mutex");
    } else {
        writer_put(out, wait->kind == WAIT_MONITOR ? "monitor " : "lock ");
        put_lock_class(out, &wait->lock);
    }
    if (wait->lock.address) {
        writer_put(out, " ");
        put_address(out, wait->lock.address, 1);
    }
    if (waiter->runtime)
        writer_printf(out, " of %s", waiter->runtime);
}

const char *holder_phrase(enum lock_holder holder)
{
    static const char *const phrases[] = {
        [HOLDER_UNKNOWN] = "owner unknown",
        [HOLDER_NOBODY] = "now free",
        [HOLDER_READERS] = "held for reading",
        [HOLDER_WRITER] = "held for writing",
        [HOLDER_ENDED] = "held by a thread that has ended",
    };
    return phrases[holder];
}

void put_lock_holder(struct writer *out, const struct waiter *waiter,
                     const struct report_thread *owner,
                     void (*put_owner)(struct writer *out, const struct report_thread *thread))
{
    const struct report_wait *wait = waiter->wait;
    if (wait->pool) {
        writer_put(out, ", queued in ");
        put_pool(out, wait->pool);
    } else if (owner) {
        writer_put(out, wait->kind == WAIT_FUTURE      ? ", run by "
                        : wait->kind == WAIT_OWNERLESS ? ", whose lock is held by "
                        : !wait_is_for_lock(wait)      ? " of "
                        : wait->readers                ? ", held for reading by "
                                                       : ", held by ");
        put_owner(out, owner);
        if (wait->readers && wait->readers->count > 1)
            writer_printf(out, " and %zu more", wait->readers->count - 1);
    } else if (wait->kind != WAIT_OWNERLESS || wait->holder != HOLDER_UNKNOWN) {
        writer_printf(out, ", %s", holder_phrase(wait->holder));
    }
}

void put_wait(struct writer *out, const struct waiter *waiter)
{
    writer_put(out, waiter->wait->timed ? "waits with a timeout for " : "waits for ");
    put_wanted_lock(out, waiter);
    if (waiter->owner == waiter->thread && wait_is_for_lock(waiter->wait)) {
        writer_put(out, waiter->wait->readers ? ", which it holds itself for reading"
                                              : ", which it holds itself");
    } else if (waiter->deadlocked && waiter->wait->behind) {
        writer_put(out, ", to read behind the writer ");
        put_thread_name(out, waiter->owner);
    } else {
        put_lock_holder(out, waiter, waiter->owner, put_thread_name);
    }
}

void put_lock(struct writer *out, const struct frame_lock *lock, bool one_object)
{
    static const char *const verbs[] = {
        [LOCK_LOCKED] = "- locked ",
        [LOCK_WAITING_TO_LOCK] = "- waiting to lock ",
        [LOCK_WAITING_ON] = "- waiting on ",
        [LOCK_PARKING] = "- parking to wait for  ",
        [LOCK_WAITING_TO_RELOCK] = "- waiting to re-lock in wait() ",
        [LOCK_ELIMINATED] = "- eliminated ",
    };
    writer_put(out, verbs[lock->action]);
    if (lock->class_initialization) {
        writer_put(out, "the Class initialization monitor for ");
        writer_text(out, lock->mirror_of);
        return;
    }
    if (!one_object)
        writer_text(out, "<several objects>");
    else if (lock->address)
        put_address(out, lock->address, 16);
    else if (lock->action == LOCK_ELIMINATED)
        writer_text(out, "<owner is scalar replaced>");
    else
        writer_text(out, "<no object reference available>");
    if (lock->class_name) {
        writer_put(out, " (a ");
        put_lock_class(out, lock);
        writer_put(out, ")");
    }
}

void put_source(struct writer *out, const struct source_frame *frame)
{
    if (frame->mode == MODE_NATIVE || !frame->file) {
        writer_put(out, frame->mode == MODE_NATIVE ? "Native Method" : "Unknown Source");
        return;
    }
    writer_text(out, frame->file);
    if (frame->line) {
        writer_put(out, ":");
        writer_decimal(out, frame->line);
    }
}

void put_function(struct writer *out, const struct source_frame *frame, bool signature)
{
    if (frame->kind == FRAME_STUB) {
        writer_put(out, "[stub] ");
    } else if (frame->kind == FRAME_NATIVE && frame->module) {
        writer_text(out, lbasename(frame->module));
        writer_put(out, frame->function ? "`" : "+");
    }
    if (frame->function)
        writer_text(out, frame->function);
    else
        writer_hex(out, frame->kind == FRAME_NATIVE && frame->module ? frame->offset : frame->pc,
                   1);
    if (signature && frame->signature)
        writer_text(out, frame->signature);
}

void put_frame(const struct printer *printer, const struct source_frame *frame)
{
    struct writer *out = printer->out;
    const bool java = frame->kind == FRAME_JAVA;
    if (out->markup != MARKUP_NONE)
        writer_style(out, frame_in_program(frame) ? STYLE_PROGRAM : java ? STYLE_PLAIN : STYLE_DIM);
    put_function(out, frame, printer->options->signatures);
    if (frame->kind == FRAME_NATIVE && frame->function && frame->offset && !frame->inlined) {
        writer_put(out, "+");
        writer_hex(out, frame->offset, 1);
    }
    if (java || frame->file) {
        writer_put(out, java && !printer->options->signatures ? "(" : " (");
        put_source(out, frame);
        writer_put(out, ")");
    }
    if (frame->approximate || frame->trust == TRUST_SCAN)
        writer_style(out, STYLE_NOTICE);
    if (frame->approximate)
        writer_put(out, " [approximate]");
    if (frame->trust == TRUST_SCAN)
        writer_put(out, " [found by scan]");
}

void put_short_end(struct writer *out, const struct view_thread *shown)
{
    writer_put(out, shown->end == END_LOST ? "stack lost: " : "stack truncated: ");
    writer_text(out, shown->end_reason);
}
