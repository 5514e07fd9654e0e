#include "info/jvm_facts.h"

enum { MAX_FLAGS = 10000, MAX_FLAG_NAME = 256 };

/* JVMFlag::Flags (runtime/flags/jvmFlag.hpp), of which few JDKs export any. */
enum {
    ORIGIN_MASK = 15,
    ORIGIN_ERGONOMIC = 5,
    KIND_DIAGNOSTIC = 1 << 6,
    KIND_EXPERIMENTAL = 1 << 7,
    KINDS_IN_PRODUCT = 0xf0,
    /* Without one of those: "notproduct" or "develop". Since JDK 23, the second bit means "pd". */
    KINDS_FOR_DEBUG = 1 << 8 | 1 << 9,
    WAS_ON_COMMAND_LINE = 1 << 17,
};

enum flag_form { FORM_BOOL, FORM_SIGNED, FORM_UNSIGNED, FORM_DOUBLE, FORM_STRING };

/* In the order of JVMFlag::FlagType. A width of 0 is a word. */
static const struct flag_type {
    const char *name;
    enum flag_form form;
    uint8_t width;
} TYPES[] = {{"bool", FORM_BOOL, 1},       {"int", FORM_SIGNED, 4},
             {"uint", FORM_UNSIGNED, 4},   {"intx", FORM_SIGNED, 0},
             {"uintx", FORM_UNSIGNED, 0},  {"uint64_t", FORM_UNSIGNED, 8},
             {"size_t", FORM_UNSIGNED, 0}, {"double", FORM_DOUBLE, 8},
             {"ccstr", FORM_STRING, 0},    {"ccstrlist", FORM_STRING, 0}};

/* Until JDK 15 a flag's type is a name. */
static const struct flag_type *type_of(struct vm *vm, uint64_t flag)
{
    const uint64_t type = vm_get(vm, FLAG_TYPE, flag);
    char name[MAX_FLAG_NAME];
    if (type < ARRAY_SIZE(TYPES))
        return &TYPES[type];
    if (memory_string(vm->memory, type, name, sizeof name))
        for (size_t i = 0; i < ARRAY_SIZE(TYPES); i++)
            if (strcmp(name, TYPES[i].name) == 0)
                return &TYPES[i];
    return NULL;
}

static const char *value_of(struct vm *vm, uint64_t flag, bool with_strings)
{
    const struct flag_type *type = type_of(vm, flag);
    const uint64_t address = vm_get(vm, FLAG_ADDRESS, flag);
    if (!type || type->form == FORM_STRING)
        return type && with_strings ? read_pointed_text(vm, address) : NULL;
    const size_t width = type->width ?: vm->word;
    union {
        uint64_t bits;
        double real;
    } value;
    if (!memory_uint(vm->memory, address, width, &value.bits))
        return NULL;
    switch (type->form) {
    case FORM_BOOL:
        return value.bits ? "true" : "false";
    case FORM_SIGNED:
        return arena_printf(vm->names, "%" PRId64, sign_extend(value.bits, width));
    case FORM_DOUBLE:
        return arena_printf(vm->names, "%f", value.real);
    default:
        return arena_printf(vm->names, "%" PRIu64, value.bits);
    }
}

static const char *origin_of(uint64_t bits)
{
    static const char *const ORIGINS[] = {"default",     "command line", "environment",
                                          "config file", "management",   "ergonomic",
                                          "attach",      "internal",     "jimage"};
    const uint64_t origin = bits & ORIGIN_MASK;
    if (origin == ORIGIN_ERGONOMIC && bits & WAS_ON_COMMAND_LINE)
        return "command line, ergonomic";
    return origin < ARRAY_SIZE(ORIGINS) ? ORIGINS[origin] : NULL;
}

static int set_ones_first(const void *left, const void *right)
{
    const struct info_flag *a = left, *b = right;
    return a->is_default - b->is_default ?: a->is_chosen_by_jvm - b->is_chosen_by_jvm
                                            ?: strcmp(a->name, b->name);
}

void read_flags(struct jvm *jvm, struct info_report *report)
{
    struct vm *vm = &jvm->vm;
    const uint64_t locked = (vm_flag(vm, UNLOCK_DIAGNOSTIC, 1) ? 0U : KIND_DIAGNOSTIC) |
                            (vm_flag(vm, UNLOCK_EXPERIMENTAL, 1) ? 0U : KIND_EXPERIMENTAL);
    /* Since JDK 26 jcmd lists those too, and no table entry changed with it. */
    const uint64_t hidden = vm->release >= 26 ? 0 : locked;
    const uint64_t first = vm_get(vm, FLAG_ARRAY, 0), count = vm_get(vm, FLAG_COUNT, 0);
    for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++) {
        const uint64_t flag = first + i * vm_value(vm, FLAG_SIZE);
        /* JDK 8 and 11 export the enum with the size of one byte. */
        const uint64_t bits = memory_uint_or_zero(vm->memory, vm_at(vm, FLAG_BITS, flag), 4);
        char name[MAX_FLAG_NAME];
        if (bits & hidden || (bits & KINDS_FOR_DEBUG && !(bits & KINDS_IN_PRODUCT)) ||
            !memory_string(vm->memory, vm_get(vm, FLAG_NAME, flag), name, sizeof name))
            continue;
        VEC_PUSH(&report->flags,
                 (struct info_flag){.name = arena_strdup(vm->names, name),
                                    .value = value_of(vm, flag, report->has_values),
                                    .origin = origin_of(bits),
                                    .is_default = !(bits & ORIGIN_MASK),
                                    .is_chosen_by_jvm = (bits & ORIGIN_MASK) == ORIGIN_ERGONOMIC &&
                                                        !(bits & WAS_ON_COMMAND_LINE)});
    }
    VEC_SORT(&report->flags, set_ones_first);
    if (report->flags.count)
        return;
    report->diagnostics.incomplete = true;
    diagnostics_warn(&report->diagnostics,
                     "the JVM's flags cannot be read; pass --sysroot with the same JDK");
}
