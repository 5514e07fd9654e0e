#include "hotspot/vm/exports.h"

#include <libiberty/hashtab.h>
#include <stdio.h>

enum { MAX_ROWS = 20000, MAX_NAME = 256, MAX_COLUMNS = 6, MAX_SYMBOL_TEXT = MIB };

struct row {
    const struct memory *memory;
    uint64_t cells[MAX_COLUMNS]; /* The address of each column. */
};

struct export_array {
    const char *pointer, *entry;
    const char *columns[MAX_COLUMNS]; /* The first is a name, which is NULL in the last row. */
    void (*append)(const struct row *row, const char *name, byte_buffer *text);
};

void exports_append(byte_buffer *text, char kind, const char *name, uint64_t number,
                    const char *string)
{
    char line[4 * MAX_NAME];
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
static const char *cell_string(const struct row *row, size_t column, char out[MAX_NAME])
{
    const uint64_t pointer = memory_word_or_zero(row->memory, row->cells[column]);
    if (!pointer || !memory_string(row->memory, pointer, out, MAX_NAME))
        out[0] = '\0';
    return out;
}

static void append_field(const struct row *row, const char *owner, byte_buffer *text)
{
    char field[MAX_NAME], type[MAX_NAME], name[2 * MAX_NAME + 2];
    snprintf(name, sizeof name, "%s::%s", owner, cell_string(row, 1, field));
    const bool is_static = cell_number(row, 3, 4) != 0;
    const uint64_t place =
        is_static ? cell_number(row, 5, row->memory->word_size) : cell_number(row, 4, 8);
    exports_append(text, is_static ? 'S' : 'F', name, place, cell_string(row, 2, type));
}

static void append_type(const struct row *row, const char *name, byte_buffer *text)
{
    char superclass[MAX_NAME];
    exports_append(text, 'T', name, cell_number(row, 2, 8), cell_string(row, 1, superclass));
    if (cell_number(row, 3, 4))
        exports_append(text, 'N', name, !cell_number(row, 4, 4), "");
}

static void append_int(const struct row *row, const char *name, byte_buffer *text)
{
    exports_append(text, 'C', name, (uint64_t)sign_extend(cell_number(row, 1, 4), 4), "");
}

static void append_long(const struct row *row, const char *name, byte_buffer *text)
{
    exports_append(text, 'C', name, cell_number(row, 1, 8), "");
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
    char name[MAX_NAME];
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
        char name[MAX_NAME];
        if (*cell_string(&row, 0, name))
            array->append(&row, name, text);
        for (size_t i = 0; i < MAX_COLUMNS; i++)
            row.cells[i] += stride;
    }
    return text->count > length_before;
}

bool exports_read(const struct target *target, struct module *libjvm, byte_buffer *text)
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
    char key[MAX_NAME];
    snprintf(key, sizeof key, "%" PRIu64, pointer);
    exports_append(text, 'V', key, 0, name);
}

void exports_read_symbols(const struct target *target, struct module *libjvm, byte_buffer *text)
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
        if (strnlen(name, MAX_NAME) == MAX_NAME)
            continue;
        if (starts_with(name, "_ZTV")) {
            /* An object points past the vtable's offset-to-top and its type_info. */
            append_vtable(name, address + 2 * (uint64_t)target->arch->word_size, text);
        } else if (htab_find(wanted, name)) {
            char size[MAX_NAME];
            snprintf(size, sizeof size, "%" PRIu64, symbol.st_size);
            exports_append(text, 'Y', name, address, size);
        }
    }
    htab_delete(wanted);
}
