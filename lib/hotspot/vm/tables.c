/* Reads the arrays that libjvm exports (VMStructEntry, VMTypeEntry and the two of constants, in
 * runtime/vmStructs.hpp), writes them as the text that a sidecar stores, and indexes that text.
 *
 * The text has one entry a line: a kind letter and a name, a decimal number, and a string, with
 * tabs between the three.
 *
 *   T  type           size              its superclass
 *   N  type           0, or 1 if signed (the type is an integer)
 *   F  Type::_field   offset            its type
 *   S  Type::_field   address           its type (the field is static)
 *   C  constant       value
 *   X  flag           address
 *   Y  symbol         address           its size
 *   V  vtable pointer 0                 the C++ class whose objects begin with it
 *   I  name, version  0                 the JVM's identity
 */
#include "hotspot/vm/tables.h"

#include "base/addrmap.h"

#include <libiberty/hashtab.h>
#include <stdio.h>
#include <xxhash.h>

enum { MAX_ROWS = 20000, MAX_CELL = 256, MAX_COLUMNS = 6, MAX_SYMBOL_TEXT = MIB };

struct row {
    const struct memory *memory;
    uint64_t cells[MAX_COLUMNS]; /* The address of each column. */
};

struct export_array {
    const char *pointer, *entry;
    const char *columns[MAX_COLUMNS]; /* The first is a name, which is NULL in the last row. */
    void (*append)(const struct row *row, const char *name, byte_buffer *text);
};

/* Appends one line, unless a string has characters that the form cannot hold. */
static void append_line(byte_buffer *text, char kind, const char *name, uint64_t number,
                        const char *string)
{
    char line[4 * MAX_CELL];
    const int length =
        snprintf(line, sizeof line, "%c%s\t%" PRIu64 "\t%s\n", kind, name, number, string);
    if (length > 0 && (size_t)length < sizeof line && !strpbrk(name, "\t\n") &&
        !strpbrk(string, "\t\n"))
        byte_buffer_append(text, line, (size_t)length);
}

static uint64_t cell_number(const struct row *row, size_t column, size_t width)
{
    return memory_uint_or_zero(row->memory, row->cells[column], width);
}

/* Empty if the pointer is NULL or the string unreadable. */
static const char *cell_string(const struct row *row, size_t column, char out[MAX_CELL])
{
    const uint64_t pointer = memory_word_or_zero(row->memory, row->cells[column]);
    if (!pointer || !memory_string(row->memory, pointer, out, MAX_CELL))
        out[0] = '\0';
    return out;
}

static void append_field(const struct row *row, const char *owner, byte_buffer *text)
{
    char field[MAX_CELL], type[MAX_CELL], name[2 * MAX_CELL + 2];
    snprintf(name, sizeof name, "%s::%s", owner, cell_string(row, 1, field));
    const bool is_static = cell_number(row, 3, 4) != 0;
    const uint64_t place =
        is_static ? cell_number(row, 5, row->memory->word_size) : cell_number(row, 4, 8);
    append_line(text, is_static ? 'S' : 'F', name, place, cell_string(row, 2, type));
}

static void append_type(const struct row *row, const char *name, byte_buffer *text)
{
    char superclass[MAX_CELL];
    append_line(text, 'T', name, cell_number(row, 2, 8), cell_string(row, 1, superclass));
    if (cell_number(row, 3, 4))
        append_line(text, 'N', name, !cell_number(row, 4, 4), "");
}

static void append_int(const struct row *row, const char *name, byte_buffer *text)
{
    append_line(text, 'C', name, (uint64_t)sign_extend(cell_number(row, 1, 4), 4), "");
}

static void append_long(const struct row *row, const char *name, byte_buffer *text)
{
    append_line(text, 'C', name, cell_number(row, 1, 8), "");
}

static const struct export_array ARRAYS[] = {
    {"Structs",
     "StructEntry",
     {"TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"},
     append_field},
    {"Types",
     "TypeEntry",
     {"TypeName", "SuperclassName", "Size", "IsIntegerType", "IsUnsigned"},
     append_type},
    {"IntConstants", "IntConstantEntry", {"Name", "Value"}, append_int},
    {"LongConstants", "LongConstantEntry", {"Name", "Value"}, append_long},
};

/* The variable gHotSpotVM<first><second><third>. */
static bool read_variable(const struct target *target, struct module *libjvm, const char *first,
                          const char *second, const char *third, size_t width, uint64_t *out)
{
    char name[MAX_CELL];
    uint64_t address;
    snprintf(name, sizeof name, "gHotSpotVM%s%s%s", first, second, third);
    return target_find_symbol(target, libjvm, name, &address) &&
           memory_uint(&target->memory, address, width, out);
}

static bool read_array(const struct target *target, struct module *libjvm,
                       const struct export_array *array, byte_buffer *text)
{
    struct row row = {.memory = &target->memory};
    uint64_t start, stride;
    if (!read_variable(target, libjvm, array->pointer, "", "", row.memory->word_size, &start) ||
        !read_variable(target, libjvm, array->entry, "ArrayStride", "", 8, &stride) || !stride)
        return false;
    for (size_t i = 0; i < MAX_COLUMNS && array->columns[i]; i++) {
        if (!read_variable(target, libjvm, array->entry, array->columns[i], "Offset", 8,
                           &row.cells[i]))
            return false;
        row.cells[i] += start;
    }
    const size_t length_before = text->count;
    for (size_t count = 0; count < MAX_ROWS && memory_word_or_zero(row.memory, row.cells[0]);
         count++) {
        char name[MAX_CELL];
        if (*cell_string(&row, 0, name))
            array->append(&row, name, text);
        for (size_t i = 0; i < MAX_COLUMNS; i++)
            row.cells[i] += stride;
    }
    return text->count > length_before;
}

/* Types, fields and constants. False if `libjvm` exports none, or they are unreadable. */
static bool read_exports(const struct target *target, struct module *libjvm, byte_buffer *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(ARRAYS); i++)
        if (!read_array(target, libjvm, &ARRAYS[i], text))
            return false;
    return true;
}

static void append_vtable(const char *symbol, uint64_t pointer, byte_buffer *text)
{
    const char *length = symbol + strlen("_ZTV");
    const char *name = length + strspn(length, "0123456789");
    if (name == length || !(starts_with(name, "VM_") || strstr(name, "Thread")))
        return;
    char key[MAX_CELL];
    snprintf(key, sizeof key, "%" PRIu64, pointer);
    append_line(text, 'V', key, 0, name);
}

/* What items_symbols.def lists, and the vtables of VM operations and threads, from the .symtab of
 * libjvm's file. Appends nothing if there is none. */
static void read_symbols(const struct target *target, struct module *libjvm, byte_buffer *text)
{
    const struct elf_image *image = module_image(target, libjvm, IMAGE_FILE);
    const struct elf_section *table =
        image ? elf_file_section_of_type(&image->elf, SHT_SYMTAB) : NULL;
    if (!table)
        return;
    char listed[] =
#define VM_ITEM(kind, id, names) names " "
#include "hotspot/vm/items_symbols.def"
#undef VM_ITEM
        ;
    htab_t wanted = htab_create(sizeof listed, htab_hash_string, htab_eq_string, NULL);
    for (char *rest = listed, *name; *(name = strsep(&rest, " "));)
        *htab_find_slot(wanted, name, INSERT) = name;

    const struct span strings = elf_file_strings(&image->elf, table);
    for (size_t i = 0, count = elf_symbol_count(&image->elf, table), kept = text->count;
         i < count && text->count - kept < MAX_SYMBOL_TEXT; i++) {
        const Elf64_Sym symbol = elf_symbol_at(&image->elf, table, i);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_name >= strings.size)
            continue;
        const char *name = (const char *)strings.data + symbol.st_name;
        const uint64_t address = libjvm->bias + symbol.st_value;
        if (strnlen(name, MAX_CELL) == MAX_CELL)
            continue;
        if (starts_with(name, "_ZTV")) {
            /* An object points past the vtable's offset-to-top and its type_info. */
            append_vtable(name, address + 2 * (uint64_t)target->arch->word_size, text);
        } else if (htab_find(wanted, name)) {
            char size[MAX_CELL];
            snprintf(size, sizeof size, "%" PRIu64, symbol.st_size);
            append_line(text, 'Y', name, address, size);
        }
    }
    htab_delete(wanted);
}

enum { MAX_NAME = 512, MAX_FLAGS = 10000, MAX_SUPERCLASSES = 16, MAX_TEXT = 16 * MIB };

struct entry {
    const char *key; /* The kind letter, then the name. */
    uint64_t number;
    const char *string;
};

struct vm_tables {
    struct arena arena;
    struct span saved; /* The target's. Without it, the text is written here. */
    byte_buffer text;
    size_t indexed; /* How much of the text is in `entries`. */
    htab_t entries;
    uint8_t word_size;
    const char *origin, *problem;
};

/* Not libiberty's hash, for which a sidecar can list any number of names that collide. */
static hashval_t hash_entry(const void *entry)
{
    const char *key = ((const struct entry *)entry)->key;
    return (hashval_t)XXH3_64bits_withSeed(key, strlen(key), hash_seed);
}

static int entries_equal(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->key, ((const struct entry *)right)->key) == 0;
}

/* As strsep, which takes several times as long. */
static char *cut(char **rest, char separator)
{
    char *start = *rest, *end = start ? strchr(start, separator) : NULL;
    if (end)
        *end++ = '\0';
    *rest = end;
    return start;
}

static void index_text(struct vm_tables *tables, const uint8_t *text, size_t size)
{
    char *rest = arena_string(&tables->arena, text, size);
    for (char *line; (line = cut(&rest, '\n'));) {
        const char *key = cut(&line, '\t');
        const char *number = cut(&line, '\t');
        if (!line)
            continue;
        const struct entry parsed = {key, strtoull(number, NULL, 10), line};
        struct entry *entry = arena_copy(&tables->arena, &parsed, sizeof parsed);
        *htab_find_slot(tables->entries, entry, INSERT) = entry;
    }
}

static void index_new_text(struct vm_tables *tables)
{
    index_text(tables, tables->text.items + tables->indexed, tables->text.count - tables->indexed);
    tables->indexed = tables->text.count;
}

/* The entry whose name is `head` followed by `tail`. */
static const struct entry *find_joined(const struct vm_tables *tables, char kind, const char *head,
                                       const char *tail)
{
    char key[MAX_NAME];
    key[0] = kind;
    if (strlen(head) + strlen(tail) + 2 > sizeof key)
        return NULL;
    stpcpy(stpcpy(key + 1, head), tail);
    return htab_find(tables->entries, &(struct entry){.key = key});
}

static const struct entry *find(const struct vm_tables *tables, char kind, const char *name)
{
    return find_joined(tables, kind, name, "");
}

static bool find_number(const struct vm_tables *tables, char kind, const char *name, uint64_t *out)
{
    const struct entry *entry = find(tables, kind, name);
    *out = entry ? entry->number : 0;
    return entry != NULL;
}

bool vm_tables_size(const struct vm_tables *tables, const char *type, uint64_t *out)
{
    return find_number(tables, 'T', type, out);
}

bool vm_tables_constant(const struct vm_tables *tables, const char *name, uint64_t *out)
{
    return find_number(tables, 'C', name, out);
}

bool vm_tables_flag(const struct vm_tables *tables, const char *name, uint64_t *out)
{
    return find_number(tables, 'X', name, out);
}

bool vm_tables_symbol(const struct vm_tables *tables, const char *name, struct vm_field *out)
{
    const struct entry *entry = find(tables, 'Y', name);
    if (!entry)
        return false;
    const uint64_t size = strtoull(entry->string, NULL, 10);
    *out =
        (struct vm_field){.is_static = true,
                          .width = size && size <= sizeof size ? (uint8_t)size : tables->word_size,
                          .place = entry->number,
                          .type = ""};
    return true;
}

const char *vm_tables_class_of(const struct vm_tables *tables, uint64_t vtable)
{
    char address[MAX_NAME];
    snprintf(address, sizeof address, "%" PRIu64, vtable);
    const struct entry *entry = find(tables, 'V', address);
    return entry ? entry->string : NULL;
}

static void describe_field(const struct vm_tables *tables, const struct entry *entry,
                           struct vm_field *out)
{
    *out = (struct vm_field){.is_static = entry->key[0] == 'S',
                             .width = tables->word_size,
                             .place = entry->number,
                             .type = entry->string};
    const char *type = entry->string;
    static const char *const QUALIFIERS[] = {"const ", "volatile "};
    for (size_t i = 0; i < ARRAY_SIZE(QUALIFIERS); i++)
        if (starts_with(type, QUALIFIERS[i]) && !find(tables, 'T', type))
            type += strlen(QUALIFIERS[i]);
    uint64_t size, is_signed;
    if (vm_tables_size(tables, type, &size) && size > 0 && size <= sizeof(uint64_t))
        out->width = (uint8_t)size;
    /* A signed word holds addresses and bit patterns, which must not be extended. */
    out->is_signed =
        find_number(tables, 'N', type, &is_signed) && is_signed && !strstr(type, "intptr");
}

bool vm_tables_field(const struct vm_tables *tables, const char *name, struct vm_field *out)
{
    const char *last_colon = strrchr(name, ':');
    if (!last_colon || last_colon == name)
        return false;
    const char *member = last_colon - 1;
    char first_owner[MAX_NAME];
    snprintf(first_owner, sizeof first_owner, "%.*s", (int)(member - name), name);
    const char *owner = first_owner;
    for (size_t depth = 0; depth < MAX_SUPERCLASSES; depth++) {
        const struct entry *entry = find_joined(tables, 'F', owner, member);
        if (entry || (entry = find_joined(tables, 'S', owner, member))) {
            describe_field(tables, entry, out);
            return true;
        }
        if (!(entry = find(tables, 'T', owner)))
            break;
        owner = entry->string;
    }
    return false;
}

static bool flag_field(const struct vm_tables *tables, const char *type, const char *member,
                       struct vm_field *out)
{
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s::%s", type, member);
    return vm_tables_field(tables, name, out);
}

/* The array JVMFlag::flags (runtime/flags/jvmFlag.hpp). In JDK 8 the class is Flag (globals.hpp).
 */
static void append_flags(struct vm_tables *tables, const struct memory *memory, const char *type)
{
    struct vm_field array, count, name, value;
    uint64_t size;
    if (!vm_tables_size(tables, type, &size) || !flag_field(tables, type, "flags", &array) ||
        !flag_field(tables, type, "numFlags", &count) ||
        !flag_field(tables, type, "_name", &name) || !flag_field(tables, type, "_addr", &value))
        return;
    const uint64_t first = memory_word_or_zero(memory, array.place);
    const uint64_t total = memory_uint_or_zero(memory, count.place, count.width);
    for (uint64_t i = 0; i < MIN(total, MAX_FLAGS); i++) {
        const uint64_t flag = first + i * size;
        char text[MAX_NAME];
        if (memory_string(memory, memory_word_or_zero(memory, flag + name.place), text,
                          sizeof text))
            append_line(&tables->text, 'X', text, memory_word_or_zero(memory, flag + value.place),
                        "");
    }
}

/* From Abstract_VM_Version::internal_vm_info_string (runtime/abstract_vm_version.cpp):
 * "NAME (release) for PLATFORM JRE (VERSION), built on ...". */
static void append_identity(struct vm_tables *tables, const struct memory *memory)
{
    struct vm_field field;
    char info[2 * MAX_NAME];
    if (!vm_tables_field(tables, "Abstract_VM_Version::_s_internal_vm_info_string", &field) ||
        !memory_string(memory, memory_word_or_zero(memory, field.place), info, sizeof info))
        return;
    char *name_end = strstr(info, " (");
    char *version_end = strstr(info, "), built");
    if (!name_end || !version_end || version_end < name_end)
        return;
    *version_end = '\0';
    append_line(&tables->text, 'I', "version", 0, strrchr(info, '(') + 1);
    *name_end = '\0';
    append_line(&tables->text, 'I', "name", 0, info);
}

static struct module *find_libjvm(const struct target *target)
{
    VEC_EACH (module, &target->modules)
        if (is_libjvm(module->path))
            return module;
    /* A JVM that is linked into the program exports its tables from there. */
    uint64_t address;
    VEC_EACH (module, &target->modules)
        if (module->is_executable &&
            target_find_symbol(target, module, "gHotSpotVMStructs", &address))
            return module;
    return NULL;
}

static void read_from_memory(struct vm_tables *tables, const struct target *target,
                             struct module *libjvm)
{
    tables->origin = "the target's memory";
    if (!read_exports(target, libjvm, &tables->text)) {
        tables->text.count = 0;
        tables->problem =
            arena_printf(&tables->arena,
                         "the tables of %s are not in the core, or it is no HotSpot", libjvm->path);
        return;
    }
    index_new_text(tables);
    append_flags(tables, &target->memory, "JVMFlag");
    append_flags(tables, &target->memory, "Flag");
    append_identity(tables, &target->memory);
    read_symbols(target, libjvm, &tables->text);
    index_new_text(tables);
}

struct vm_tables *vm_tables_load(const struct target *target)
{
    const struct span saved = target->jvm_tables;
    const bool use_saved = saved.size > 0 && saved.size <= MAX_TEXT;
    struct module *libjvm = use_saved ? NULL : find_libjvm(target);
    if (!use_saved && !libjvm)
        return NULL;
    struct vm_tables *tables = xcalloc(1, sizeof *tables);
    tables->entries = htab_create(8192, hash_entry, entries_equal, NULL);
    tables->word_size = target->arch->word_size;
    if (use_saved) {
        tables->origin = "the sidecar";
        tables->saved = saved;
        index_text(tables, saved.data, saved.size);
    } else {
        read_from_memory(tables, target, libjvm);
    }
    return tables;
}

void vm_tables_free(struct vm_tables *tables)
{
    if (!tables)
        return;
    htab_delete(tables->entries);
    VEC_FREE(&tables->text);
    arena_free(&tables->arena);
    free(tables);
}

const char *vm_tables_problem(const struct vm_tables *tables)
{
    return tables->problem;
}

const char *vm_tables_origin(const struct vm_tables *tables)
{
    return tables->origin;
}

static const char *identity(const struct vm_tables *tables, const char *name)
{
    const struct entry *entry = find(tables, 'I', name);
    return entry ? entry->string : NULL;
}

const char *vm_tables_vm_name(const struct vm_tables *tables)
{
    return identity(tables, "name");
}

const char *vm_tables_version(const struct vm_tables *tables)
{
    return identity(tables, "version");
}

void vm_tables_save(const struct vm_tables *tables, byte_buffer *out)
{
    byte_buffer_append(out, tables->saved.data, tables->saved.size);
    byte_buffer_append(out, tables->text.items, tables->text.count);
}
