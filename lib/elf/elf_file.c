#include "elf/elf_file.h"

#include "base/text.h"
#include "io/file.h"

#define SEGMENT_OF(entry)                                                                          \
    (struct elf_segment)                                                                           \
    {                                                                                              \
        (entry).p_type, (entry).p_flags, (entry).p_offset, (entry).p_vaddr, (entry).p_filesz,      \
            (entry).p_memsz, (entry).p_align                                                       \
    }

enum { MAX_SECTION_NAME = 256 };

static Elf *open_bytes(const void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes, size);
}

bool elf_parse_header(struct span bytes, struct elf_header *out)
{
    const bool wide = span_uint(bytes, EI_CLASS, 1) == ELFCLASS64;
    GElf_Ehdr copy, header;
    if (bytes.size < ELF_SIZE(wide, Ehdr) || bytes.data[EI_DATA] != ELFDATA2LSB)
        return false;
    memcpy(&copy, bytes.data, ELF_SIZE(wide, Ehdr));
    copy.e_ident[EI_VERSION] = EV_CURRENT; /* Damage to this byte need not cost a whole core. */
    Elf *elf = open_bytes(&copy, ELF_SIZE(wide, Ehdr));
    const bool parsed = gelf_getehdr(elf, &header);
    elf_end(elf);
    if (parsed)
        *out = (struct elf_header){wide,           header.e_type,  header.e_machine,
                                   header.e_entry, header.e_phoff, header.e_shoff,
                                   header.e_phnum, header.e_shnum, header.e_shstrndx};
    return parsed;
}

void elf_parse_segments(struct span table, bool wide, elf_segment_list *out)
{
    const size_t size = ELF_SIZE(wide, Phdr);
    for (size_t at = 0; at + size <= table.size; at += size) {
        Elf64_Phdr entry;
        Elf32_Phdr narrow;
        const Elf_Data from = {(void *)(table.data + at), ELF_T_PHDR, EV_CURRENT, .d_size = size};
        Elf_Data to = {wide ? (void *)&entry : &narrow, ELF_T_PHDR, EV_CURRENT, .d_size = size};
        (wide ? elf64_xlatetom : elf32_xlatetom)(&to, &from, ELFDATA2LSB);
        VEC_PUSH(out, wide ? SEGMENT_OF(entry) : SEGMENT_OF(narrow));
    }
}

static struct span contents_of(struct span file, const GElf_Shdr *section)
{
    return section->sh_type == SHT_NOBITS || section->sh_type == SHT_NULL
               ? (struct span){NULL, 0}
               : span_slice(file, section->sh_offset, section->sh_size);
}

/* A table of strings, up to its last terminator. */
static struct span whole_strings(struct span bytes)
{
    const uint8_t *last = bytes.size ? memrchr(bytes.data, '\0', bytes.size) : NULL;
    return span_slice(bytes, 0, last ? (size_t)(last + 1 - bytes.data) : 0);
}

/* elf_strptr is not used for the names, since it would unpack a compressed table of any size. */
static void parse_sections(struct span bytes, struct elf_file *file)
{
    Elf *elf = open_bytes(bytes.data, bytes.size);
    GElf_Shdr entry = {0};
    gelf_getshdr(elf_getscn(elf, file->header.names_index), &entry);
    const struct span names = whole_strings(contents_of(bytes, &entry));
    for (size_t i = 0; gelf_getshdr(elf_getscn(elf, i), &entry); i++) {
        const char *name =
            entry.sh_name < names.size ? (const char *)names.data + entry.sh_name : "";
        VEC_PUSH(&file->sections,
                 (struct elf_section){
                     strnlen(name, MAX_SECTION_NAME) < MAX_SECTION_NAME ? name : "", entry.sh_type,
                     entry.sh_link, entry.sh_info, entry.sh_flags, entry.sh_addr, entry.sh_size,
                     entry.sh_addralign, entry.sh_entsize, contents_of(bytes, &entry)});
    }
    elf_end(elf);
}

bool elf_file_parse(struct span bytes, struct elf_file *out)
{
    *out = (struct elf_file){0};
    struct elf_header header;
    if (!elf_parse_header(bytes, &header) || header.segment_count > MAX_MODULE_SEGMENTS)
        return false;
    out->header = header;
    const size_t size = header.segment_count * ELF_SIZE(header.wide, Phdr);
    elf_parse_segments(span_slice(bytes, header.segments_offset, size), header.wide,
                       &out->segments);
    /* With e_shnum 0, libelf would take a count of any size from the first section header. */
    if (header.section_count)
        parse_sections(bytes, out);
    return true;
}

void elf_file_free(struct elf_file *file)
{
    VEC_FREE(&file->segments);
    VEC_FREE(&file->sections);
}

bool elf_image_map(struct elf_image *image, int fd)
{
    /* Reading comes first, since a regular file in /sys can map a device. */
    char magic[SELFMAG];
    if (file_read_at(fd, 0, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        image->bytes = file_map(fd);
    if (!elf_file_parse(image->bytes, &image->elf))
        elf_image_unmap(image);
    return image->bytes.data;
}

void elf_image_unmap(struct elf_image *image)
{
    elf_file_free(&image->elf);
    file_unmap(image->bytes);
    *image = (struct elf_image){.sought = image->sought};
}

bool elf_file_is_module(const struct elf_file *file)
{
    return (file->header.type == ET_EXEC || file->header.type == ET_DYN) &&
           elf_file_segment(file, PT_LOAD);
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VEC_EACH (section, &file->sections)
        if (section->bytes.data && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (section, &file->sections)
        if (section->bytes.data && section->type == type)
            return section;
    return NULL;
}

const struct elf_section *elf_image_section(const struct elf_image *image, const char *name)
{
    return image ? elf_file_section(&image->elf, name) : NULL;
}

const struct elf_segment *elf_file_load_at(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

struct span elf_file_strings(const struct elf_file *file, const struct elf_section *symbols)
{
    return symbols->link < file->sections.count
               ? whole_strings(file->sections.items[symbols->link].bytes)
               : (struct span){NULL, 0};
}

struct span elf_notes_build_id(struct span notes, uint64_t alignment)
{
    /* Notes from a process's memory are in no file, and libelf reads only those that are. */
    struct {
        Elf64_Ehdr header;
        uint8_t notes[MAX_NOTES_SIZE];
    } file = {.header.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                 EV_CURRENT}};
    const size_t size = MIN(notes.size, MAX_NOTES_SIZE);
    struct span id = {NULL, 0};
    if (!size)
        return id;
    memcpy(file.notes, notes.data, size);
    Elf *elf = open_bytes(&file, sizeof file);
    Elf_Data *data = elf_getdata_rawchunk(elf, sizeof file.header, size,
                                          alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name, description;
         !id.data && (at = gelf_getnote(data, at, &note, &name, &description));)
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= MAX_BUILD_ID &&
            note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(file.notes + name, ELF_NOTE_GNU, note.n_namesz) == 0)
            id = span_slice(notes, description, note.n_descsz);
    elf_end(elf);
    return id;
}

bool elf_image_has_build_id(const struct elf_image *image, struct span wanted)
{
    const struct elf_section *section = elf_image_section(image, ".note.gnu.build-id");
    struct span id =
        section ? elf_notes_build_id(section->bytes, section->alignment) : (struct span){NULL, 0};
    VEC_EACH (segment, &image->elf.segments)
        if (!id.size && segment->type == PT_NOTE)
            id = elf_notes_build_id(span_slice(image->bytes, segment->offset, segment->file_size),
                                    segment->alignment);
    return id.size && id.size == wanted.size && memcmp(id.data, wanted.data, id.size) == 0;
}

char *elf_debug_path(const char *folder, struct span build_id)
{
    AUTO_FREE char *id = hex_text(build_id);
    return xasprintf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
}

bool elf_find_export(const struct elf_file *file, const char *name, uint64_t *value)
{
    const struct elf_section *table = elf_file_section_of_type(file, SHT_DYNSYM);
    if (!table)
        return false;
    const struct span strings = elf_file_strings(file, table);
    for (size_t i = 0, count = elf_symbol_count(file, table); i < count; i++) {
        const GElf_Sym symbol = elf_symbol_at(file, table, i);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < strings.size &&
            strcmp((const char *)strings.data + symbol.st_name, name) == 0) {
            *value = symbol.st_value;
            return true;
        }
    }
    return false;
}

enum {
    USUAL_ENCODING = 0x3b031b01, /* Version 1, and four-byte fields throughout. */
    COUNT_OFFSET = 8,
    HEADER_SIZE = 12,
    ENTRY_SIZE = 8,
};

struct frame_index frame_index_of(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame_hdr");
    if (!section || span_uint(section->bytes, 0, 4) != USUAL_ENCODING)
        return (struct frame_index){0};
    /* The section's size will not do: lld leaves room for the entries that it then merges. */
    const struct span entries = span_slice(section->bytes, HEADER_SIZE,
                                           span_uint(section->bytes, COUNT_OFFSET, 4) * ENTRY_SIZE);
    return (struct frame_index){entries, entries.size / ENTRY_SIZE, section->address};
}

struct frame_index_entry frame_index_at(const struct frame_index *index, size_t number)
{
    const uint64_t entry = span_uint(index->entries, number * ENTRY_SIZE, ENTRY_SIZE);
    return (struct frame_index_entry){index->address + (uint64_t)sign_extend(entry, 4),
                                      index->address + (uint64_t)sign_extend(entry >> 32, 4)};
}

bool frame_index_find(const struct frame_index *index, uint64_t address,
                      struct frame_index_entry *out)
{
    size_t first = 0;
    for (size_t end = index->count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (frame_index_at(index, middle).start <= address)
            first = middle + 1;
        else
            end = middle;
    }
    if (first)
        *out = frame_index_at(index, first - 1);
    return first > 0;
}
