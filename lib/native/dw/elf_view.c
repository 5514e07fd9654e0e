#include "native/dw/elf_view.h"

#include "elf/elf_write.h"

enum { NAME_ROOM = 24, ALIGNMENT = 8 };

/* libelf writes only to descriptors, and would need a second copy of sections that can be hundreds
 * of megabytes. So it only encodes the headers. */
char *elf_view_create(const struct arch *arch, const struct module *mapped,
                      struct view_section *sections, size_t count, size_t *size)
{
    const bool wide = arch->word_size == 8;
    const size_t segment = ELF_SIZE(wide, Ehdr),
                 headers = align_up(segment + ELF_SIZE(wide, Phdr), ALIGNMENT);
    const size_t names = headers + (count + 2) * ELF_SIZE(wide, Shdr),
                 names_size = (count + 1) * NAME_ROOM;
    size_t offset = *size = names + names_size;
    /* At least one zero follows each section: libdw trusts the last string to end. */
    for (size_t i = 0; i < count; i++)
        *size += align_up(sections[i].size + 1, ALIGNMENT);
    char *file = xcalloc(1, *size);
    AUTO_VEC byte_buffer head = {0};
    elf_append_header(&head, wide,
                      (GElf_Ehdr){.e_type = ET_DYN,
                                  .e_machine = arch->elf_machine,
                                  .e_phoff = segment,
                                  .e_phnum = 1,
                                  .e_shoff = headers,
                                  .e_shnum = (uint16_t)(count + 2),
                                  .e_shstrndx = 1});
    elf_append_segment(&head, wide,
                       (GElf_Phdr){PT_LOAD, .p_vaddr = mapped->start - mapped->bias,
                                   .p_memsz = mapped->end - mapped->start, .p_align = 1});
    byte_buffer_append(&head, NULL, headers + ELF_SIZE(wide, Shdr) - head.count);
    elf_append_section(
        &head, wide, (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names, .sh_size = names_size});
    for (size_t i = 0; i < count; i++) {
        const uint32_t name = (uint32_t)(i + 1) * NAME_ROOM;
        memcpy(file + names + name, sections[i].name, strnlen(sections[i].name, NAME_ROOM - 1));
        const GElf_Shdr entry = {name, SHT_PROGBITS, .sh_addr = sections[i].address,
                                 .sh_offset = offset, .sh_size = sections[i].size};
        elf_append_section(&head, wide, sections[i].size ? entry : (GElf_Shdr){0});
        sections[i].bytes = (uint8_t *)file + offset;
        offset += align_up(sections[i].size + 1, ALIGNMENT);
    }
    return memcpy(file, head.items, head.count);
}
