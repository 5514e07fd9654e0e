#include "hotspot/frames/variables.h"

#include "hotspot/objects/value_text.h"
#include "hotspot/vm/symbol.h"

enum { U2 = 2 };

/* LocalVariableTableElement and MethodParametersElement (oops/constMethod.hpp). */
struct local_entry {
    uint16_t start, length, name, descriptor, signature, slot;
};

struct parameter_entry {
    uint16_t name, flags;
};

struct table {
    uint64_t start, count;
};

struct method_tables {
    struct table parameters, handlers, locals;
};

struct inquiry {
    struct vm *vm;
    const struct method *method;
    uint32_t bci;
    uint64_t pool;
    struct method_tables tables;
    bool has_this;
    uint32_t parameter_slots;
    struct variable slots[MAX_SLOTS];
};

/* The table whose length is the u2 below `*end`, which moves to its start. */
static struct table take_table(struct vm *vm, bool present, size_t entry_size, uint64_t *end)
{
    if (!present)
        return (struct table){0};
    const uint64_t count = memory_uint_or_zero(vm->memory, *end - U2, U2);
    *end -= U2 + count * entry_size;
    return (struct table){*end, count};
}

/* They are laid out backwards from the end of the ConstMethod, and its flags say which are there.
 * False if they would overlap the bytecodes. */
static bool find_tables(struct vm *vm, const struct method *method, uint64_t constant,
                        struct method_tables *out)
{
    const uint64_t flags = vm_get(vm, CONST_METHOD_FLAGS, constant);
    const uint64_t annotations =
        vm_value(vm, HAS_METHOD_ANNOTATIONS) | vm_value(vm, HAS_PARAMETER_ANNOTATIONS) |
        vm_value(vm, HAS_TYPE_ANNOTATIONS) | vm_value(vm, HAS_DEFAULT_ANNOTATIONS);
    uint64_t end = constant + vm_get(vm, CONST_METHOD_WORDS, constant) * vm->word;
    end -= (uint64_t)__builtin_popcountll(flags & annotations) * vm->word;
    end -= flags & vm_value(vm, HAS_GENERIC_SIGNATURE) ? U2 : 0;
    out->parameters = take_table(vm, flags & vm_value(vm, HAS_METHOD_PARAMETERS),
                                 sizeof(struct parameter_entry), &end);
    take_table(vm, flags & vm_value(vm, HAS_CHECKED_EXCEPTIONS), U2, &end);
    out->handlers =
        take_table(vm, flags & vm_value(vm, HAS_EXCEPTION_TABLE), sizeof(struct handler), &end);
    out->locals =
        take_table(vm, flags & vm_value(vm, HAS_LOCAL_TABLE), sizeof(struct local_entry), &end);
    return end >= method->bytecodes.end && annotations &&
           (out->handlers.count || !(flags & vm_value(vm, HAS_EXCEPTION_TABLE)));
}

/* Free it. NULL if it is unreadable. */
static void *read_table(struct vm *vm, struct table table, size_t entry_size)
{
    void *entries = xcalloc(table.count + 1, entry_size);
    vm_spend(vm, table.count * entry_size);
    if (!table.count || memory_read(vm->memory, table.start, entries, table.count * entry_size))
        return entries;
    free(entries);
    return NULL;
}

static const char *pool_text(const struct inquiry *inquiry, uint64_t index)
{
    return symbol_text(inquiry->vm, symbol_in_pool(inquiry->vm, inquiry->pool, index));
}

static struct variable declare(struct vm *vm, const char *name, const char *descriptor,
                               uint32_t slot)
{
    static const char letters[SLOT_KINDS + 2] = "IJFDL[";
    const char *letter = strchr(letters, descriptor[0]);
    const char *type = value_type_name(vm->names, descriptor);
    vm_spend(vm, strlen(type));
    return (struct variable){.name = name,
                             .type = type,
                             .letter = descriptor[0],
                             .slot = (uint16_t)slot,
                             .kind = letter ? (enum slot_kind)MIN(letter - letters, SLOT_REFERENCE)
                                            : SLOT_INT,
                             .is_declared = true};
}

static const char *parameter_name(const struct inquiry *inquiry, uint32_t index)
{
    const struct table *table = &inquiry->tables.parameters;
    const uint64_t entry = table->start + index * sizeof(struct parameter_entry);
    const char *name = index < table->count
                           ? pool_text(inquiry, memory_uint_or_zero(inquiry->vm->memory, entry, U2))
                           : NULL;
    return name ? name : arena_printf(inquiry->vm->names, "arg%" PRIu32, index);
}

static void declare_parameters(struct inquiry *inquiry, const char *holder)
{
    uint32_t slot = 0;
    if (inquiry->has_this)
        inquiry->slots[slot++] =
            (struct variable){"this", holder, 'L', .kind = SLOT_REFERENCE, .is_declared = true};
    const char *at = inquiry->method->frame.signature + 1;
    for (uint32_t index = 0; *at && *at != ')' && slot < MAX_SLOTS; index++) {
        inquiry->slots[slot] = declare(inquiry->vm, parameter_name(inquiry, index), at, slot);
        slot += 1U + slot_is_double_width(inquiry->slots[slot].kind);
        at += strspn(at, "[");
        at += *at == 'L' ? strcspn(at, ";") : 0;
        at += *at != '\0';
    }
    inquiry->parameter_slots = slot;
}

/* False if the method has no names. With names, a slot that has none is the compiler's own. */
static bool declare_named(struct inquiry *inquiry, bool *named)
{
    AUTO_FREE struct local_entry *entries =
        read_table(inquiry->vm, inquiry->tables.locals, sizeof *entries);
    const uint32_t bci = inquiry->bci == UNKNOWN_BCI ? 0 : inquiry->bci;
    for (size_t i = 0; entries && i < inquiry->tables.locals.count; i++) {
        const struct local_entry *entry = &entries[i];
        if (bci - entry->start >= entry->length || entry->slot >= MAX_SLOTS || named[entry->slot])
            continue;
        const char *name = pool_text(inquiry, entry->name);
        const char *descriptor = pool_text(inquiry, entry->descriptor);
        named[entry->slot] = name && descriptor;
        if (name && descriptor)
            inquiry->slots[entry->slot] = declare(inquiry->vm, name, descriptor, entry->slot);
    }
    return entries && inquiry->tables.locals.count;
}

static struct variable undeclared(struct vm *vm, uint32_t slot, enum slot_kind kind)
{
    static const char *const descriptors[] = {"I", "J", "F", "D", "Ljava/lang/Object;"};
    struct variable variable =
        declare(vm, arena_printf(vm->names, "local%" PRIu32, slot), descriptors[kind], slot);
    variable.is_declared = false;
    return variable;
}

static void apply_facts(struct inquiry *inquiry, uint32_t slot, const struct slot_facts *facts,
                        bool is_named, bool has_names)
{
    struct variable *variable = &inquiry->slots[slot];
    const uint64_t bit = UINT64_C(1) << slot % SLOTS_IN_WINDOW;
    enum slot_kind kind = 0;
    while (kind < SLOT_KINDS && !(facts->kinds.of[kind] & bit))
        kind++;
    /* Other compilers than javac give the slot of a parameter to another variable. */
    const bool is_reused = !is_named && facts->assigned & bit &&
                           (has_names || kind != variable->kind || (inquiry->has_this && !slot));
    if (is_reused)
        variable->name = NULL;
    if (!variable->name && !has_names && kind < SLOT_KINDS)
        *variable = undeclared(inquiry->vm, slot, kind);
    variable->is_set = kind == variable->kind;
    variable->is_live = facts->live & bit;
}

static struct slot_kinds kinds_of_parameters(const struct inquiry *inquiry, uint32_t first_slot)
{
    struct slot_kinds kinds = {0};
    for (uint32_t slot = 0; slot < MIN(inquiry->parameter_slots, MAX_SLOTS); slot++)
        if (inquiry->slots[slot].name)
            kinds.of[inquiry->slots[slot].kind] |= slot_bit(first_slot, slot);
    return kinds;
}

static void find_locals(struct variable_finder *finder, struct inquiry *inquiry,
                        uint32_t slot_count, uint64_t *no_references)
{
    struct slot_kinds parameters[MAX_SLOTS / SLOTS_IN_WINDOW];
    for (uint32_t first = 0; first < slot_count; first += SLOTS_IN_WINDOW)
        parameters[first / SLOTS_IN_WINDOW] = kinds_of_parameters(inquiry, first);
    bool named[MAX_SLOTS] = {0};
    const bool has_names = declare_named(inquiry, named);
    AUTO_FREE struct handler *handlers =
        read_table(inquiry->vm, inquiry->tables.handlers, sizeof *handlers);
    if (!handlers || inquiry->bci == UNKNOWN_BCI ||
        !bytecode_graph_read(finder->jvm, &finder->opcodes, inquiry->method, &finder->graph))
        return;
    for (uint32_t first = 0; first < slot_count; first += SLOTS_IN_WINDOW) {
        const struct flow_question question = {
            &finder->graph, handlers, inquiry->tables.handlers.count,
            inquiry->bci,   first,    parameters[first / SLOTS_IN_WINDOW]};
        const struct slot_facts facts = slot_flow(inquiry->vm, &question);
        no_references[first / SLOTS_IN_WINDOW] =
            facts.is_followed ? ~facts.kinds.of[SLOT_REFERENCE] : 0;
        for (uint32_t slot = first; slot < MIN(slot_count, first + SLOTS_IN_WINDOW); slot++)
            apply_facts(inquiry, slot, &facts, named[slot], has_names);
    }
}

static void list_variables(struct variable_finder *finder, const struct method *method,
                           uint32_t bci, struct variable_list *out)
{
    struct vm *vm = &finder->jvm->vm;
    const uint64_t constant = vm_get(vm, METHOD_CONST, method->address);
    struct inquiry inquiry = {.vm = vm,
                              .method = method,
                              .bci = bci,
                              .pool = vm_get(vm, CONST_METHOD_POOL, constant),
                              .has_this =
                                  !(vm_get(vm, METHOD_ACCESS, method->address) & ACCESS_STATIC)};
    const bool has_tables = find_tables(vm, method, constant, &inquiry.tables);
    if (!has_tables)
        inquiry.tables = (struct method_tables){0};
    declare_parameters(&inquiry, klass_name(finder->jvm->heap, method->klass));
    out->parameter_slots = inquiry.parameter_slots;
    out->slot_count = method->is_native ? inquiry.parameter_slots
                                        : (uint16_t)vm_get(vm, CONST_METHOD_SLOTS, constant);
    const uint32_t slot_count = MIN(out->slot_count, MAX_SLOTS);
    if (has_tables && !method->is_native && slot_count)
        find_locals(finder, &inquiry, slot_count, out->no_references);
    for (uint32_t first = 0; method->is_native && first < slot_count; first += SLOTS_IN_WINDOW)
        out->no_references[first / SLOTS_IN_WINDOW] =
            ~kinds_of_parameters(&inquiry, first).of[SLOT_REFERENCE];
    for (uint32_t slot = 0; slot < slot_count; slot++) {
        struct variable variable = inquiry.slots[slot];
        if (method->is_native)
            variable.is_set = variable.is_live = bci != UNKNOWN_BCI;
        if (variable.name)
            inquiry.slots[out->count++] = variable;
    }
    vm_spend(vm, MAX_SLOTS + out->count * sizeof *out->items);
    out->items = arena_copy(&finder->lists.records, inquiry.slots, out->count * sizeof *out->items);
}

const struct variable_list *variables_at(struct variable_finder *finder,
                                         const struct method *method, uint32_t bci)
{
    if (!finder->knows_opcodes)
        opcode_table_read(finder->jvm, &finder->opcodes);
    finder->knows_opcodes = true;
    /* No address of a process needs the top 16 bits. */
    const uint64_t key = method->address ^ (uint64_t)bci << 48;
    struct variable_list *list = addrmap_find(&finder->lists, key);
    if (!list) {
        list = addrmap_add(&finder->lists, key, sizeof *list);
        list_variables(finder, method, bci, list);
    }
    return list;
}

void variable_finder_free(struct variable_finder *finder)
{
    addrmap_free(&finder->lists);
    bytecode_graph_free(&finder->graph);
}
