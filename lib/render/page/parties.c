#include "render/page/parties.h"

#include "io/json_value.h"
#include "render/phrases.h"

struct parties {
    const struct printer *printer;
    json_object *list;
    struct addrmap of_thread, of_lock; /* To an index in the list. */
    struct writer scratch;
};

/* Takes its name from `scratch`. */
static size_t add_party(struct parties *parties, const struct report_thread *first, size_t count)
{
    json_object *party = json_object_new_object();
    value_set(party, "name", value_text(writer_take(&parties->scratch)));
    value_set(party, "count", json_object_new_uint64(count));
    if (first)
        put_thread_key(&parties->scratch, first);
    value_set(party, "thread", first ? value_text(writer_take(&parties->scratch)) : NULL);
    json_object_array_add(parties->list, party);
    return json_object_array_length(parties->list) - 1;
}

static size_t add_threads(struct parties *parties, const struct report_thread *first, size_t count)
{
    put_thread_name(&parties->scratch, first);
    size_t *index = addrmap_add(&parties->of_thread, (uintptr_t)first, sizeof *index);
    return *index = add_party(parties, first, count);
}

/* A lock without an owner gets a box that says what the finding says in its place. */
static size_t owner_of(struct parties *parties, const struct waiter *waiter)
{
    size_t *index = waiter->owner ? addrmap_find(&parties->of_thread, (uintptr_t)waiter->owner)
                                  : addrmap_find(&parties->of_lock, waiter->key);
    if (index)
        return *index;
    if (waiter->owner)
        return add_threads(parties, waiter->owner, 1);
    struct writer holder = {0};
    put_lock_holder(&holder, waiter, NULL, put_thread_name);
    const char *text = writer_take(&holder);
    writer_put(&parties->scratch, *text ? text + strlen(", ") : "it has no owner");
    VEC_FREE(&holder.bytes);
    index = addrmap_add(&parties->of_lock, waiter->key, sizeof *index);
    return *index = add_party(parties, NULL, 1);
}

/* All members of a group wait for the same thing, if for any. */
static void add_groups(struct parties *parties, const struct groups *groups)
{
    AUTO_VEC waiter_list waiters = {0};
    VEC_EACH (group, &groups->list) {
        const struct report_thread *first = group->members.items[0]->thread;
        const struct waiter *waiter = wait_graph_waiter(&parties->printer->waits, first);
        if (waiter && waiter->thread == first) {
            add_threads(parties, first, group->members.count);
            VEC_PUSH(&waiters, waiter);
        }
    }
    for (size_t i = 0; i < waiters.count; i++) {
        const struct waiter *waiter = waiters.items[i];
        json_object *wait = value_set_object(json_object_array_get_idx(parties->list, i), "wait");
        put_wanted_lock(&parties->scratch, waiter);
        value_set(wait, "lock", value_text(writer_take(&parties->scratch)));
        value_set(wait, "owner", json_object_new_uint64(owner_of(parties, waiter)));
        value_set(wait, "deadlocked", json_object_new_boolean(waiter->deadlocked));
    }
}

json_object *parties_json(const struct printer *printer, const struct groups *selected)
{
    struct parties parties = {printer, .list = json_object_new_array()};
    if (printer->view.threads.count == printer->report->threads.count && !printer->options->full) {
        add_groups(&parties, selected);
    } else {
        struct view all = printer->view;
        all.threads = (view_thread_list){0};
        VEC_EACH (thread, &printer->report->threads)
            VEC_PUSH(&all.threads, view_find(&printer->view, *thread));
        struct groups groups;
        groups_build(&groups, printer->report, &all, &printer->waits, true);
        add_groups(&parties, &groups);
        groups_free(&groups);
        VEC_FREE(&all.threads);
    }
    addrmap_free(&parties.of_thread);
    addrmap_free(&parties.of_lock);
    VEC_FREE(&parties.scratch.bytes);
    return parties.list;
}
