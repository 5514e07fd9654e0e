#include "native/cfi_source.h"

#include "native/cfi_records.h"
#include "native/elf_view.h"
#include "native/unpack.h"
#include "target/frame_index.h"

#include <dwarf.h>

/* An .eh_frame_hdr whose one entry starts at 0. Checking all of libjvm's records would take longer
 * than a report, so we search the real index, check that record, and name it here. */
struct pointing_index {
    uint8_t version, encodings[3];
    uint64_t records, count, start, record;
} __attribute__((packed));

struct cfi_source {
    uint64_t bias;
    struct cfi_records records;
    struct frame_index index; /* If it is empty, every record has been checked. */
    struct pointing_index pointer;
    Elf *elf;
    Dwfl *dwfl;
    Dwarf_CFI *cfi;
};

static int find_elf(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)module, (void)name, (void)base, (void)path;
    *elf = elf_begin(-1, ELF_C_READ, *slot); /* One more reference. */
    return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **path)
{
    (void)module, (void)slot, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)path;
    return -1;
}

static Elf *open_view(const struct library *library, struct cfi_source *source, uint64_t address)
{
    struct elf_section sections[] = {{.name = ".eh_frame_hdr"},
                                     {source->records.is_eh ? ".eh_frame" : ".debug_frame",
                                      .address = address, .bytes = source->records.bytes}};
    if (source->index.count) {
        source->pointer = (struct pointing_index){
            1, {DW_EH_PE_udata8, DW_EH_PE_udata8, DW_EH_PE_udata8}, address, .count = 1};
        sections[0].bytes = (struct span){(uint8_t *)&source->pointer, sizeof source->pointer};
    } else {
        uint8_t *copy = arena_alloc(&library->native->arena, source->records.bytes.size);
        sections[1].bytes = (struct span){copy, cfi_records_copy_sound(&source->records, copy)};
    }
    return elf_view_open(library, sections, ARRAY_SIZE(sections));
}

static Dwarf_CFI *attach(const struct library *library, const struct cfi_source *source,
                         const Dwfl_Thread_Callbacks *threads)
{
    const struct module *module = library->module;
    Dwfl_Module *reported = dwfl_report_module(source->dwfl, "", module->start, module->end);
    void **slot;
    Dwarf_Addr bias;
    if (!reported)
        return NULL;
    dwfl_module_info(reported, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
    *slot = source->elf;
    dwfl_report_end(source->dwfl, NULL, NULL);
    if (!dwfl_attach_state(source->dwfl, source->elf, 1, threads, library->native))
        return NULL;
    return source->records.is_eh ? dwfl_module_eh_cfi(reported, &bias)
                                 : dwfl_module_dwarf_cfi(reported, &bias);
}

struct cfi_source *cfi_source_open(struct library *library, const struct elf_image *image,
                                   bool is_eh, const Dwfl_Thread_Callbacks *threads)
{
    static const Dwfl_Callbacks FILES = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    const struct elf_section *section =
        is_eh ? elf_image_section(image, ".eh_frame") : unpack_find_dwarf(image, "frame");
    if (!section)
        return NULL;
    struct cfi_source *source = arena_alloc(&library->native->arena, sizeof *source);
    source->bias = library->module->bias;
    source->records =
        (struct cfi_records){is_eh ? section->bytes : unpack_dwarf(library, image, "frame"), is_eh,
                             library->native->target->arch->word_size};
    if (is_eh)
        source->index = frame_index_of(&image->elf);
    source->elf = open_view(library, source, is_eh ? section->address : 0);
    source->dwfl = dwfl_begin(&FILES);
    if (source->elf && source->dwfl)
        source->cfi = attach(library, source, threads);
    return source;
}

void cfi_source_close(struct cfi_source *source)
{
    if (!source)
        return;
    dwfl_end(source->dwfl);
    elf_end(source->elf);
}

Dwarf_Frame *cfi_source_find(struct cfi_source *source, uint64_t address)
{
    Dwarf_Frame *frame;
    struct frame_index_entry entry;
    if (!source || !source->cfi)
        return NULL;
    address -= source->bias;
    if (source->index.count) {
        if (!frame_index_find(&source->index, address, &entry) ||
            !cfi_record_is_sound(&source->records, entry.record - source->pointer.records))
            return NULL;
        source->pointer.record = entry.record;
    }
    return dwarf_cfi_addrframe(source->cfi, address, &frame) == 0 ? frame : NULL;
}

Dwfl *cfi_source_dwfl(const struct cfi_source *source)
{
    return source->dwfl;
}
