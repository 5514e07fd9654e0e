#include "native/dw/elf_view.h"

#include <gelf.h>

enum { NAME_ROOM = 24, ALIGNMENT = 8 };

/* Stores a structure in the file's class. libelf writes only to descriptors, and would need a
 * second copy of sections that can be hundreds of megabytes. */
#define STORE(place, wide, type, ...)                                                              \
    ((wide) ? memcpy(place, &(Elf64_##type){__VA_ARGS__}, sizeof(Elf64_##type))                    \
            : memcpy(place, &(Elf32_##type){__VA_ARGS__}, sizeof(Elf32_##type)))

/* In ELF32 every value fits, since it comes from a 32-bit target. */
#pragma GCC diagnostic ignored "-Wconversion"

char *elf_view_create(const struct arch *arch, const struct module *mapped,
                      struct view_section *sections, size_t count, size_t *size)
{
    const bool wide = arch->word_size == 8;
    const size_t header_size = ELF_SIZE(wide, Shdr);
    const size_t segment = sizeof(Elf64_Ehdr), headers = segment + sizeof(Elf64_Phdr);
    const size_t names = headers + (count + 2) * header_size, names_size = (count + 1) * NAME_ROOM;
    size_t offset = *size = names + names_size;
    /* At least one zero follows each section: libdw trusts the last string to end. */
    for (size_t i = 0; i < count; i++)
        *size += align_up(sections[i].size + 1, ALIGNMENT);
    char *file = xcalloc(1, *size);
    STORE(file, wide, Ehdr,
          .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, wide ? ELFCLASS64 : ELFCLASS32,
                      ELFDATA2LSB, EV_CURRENT},
          .e_type = ET_DYN, .e_machine = arch->elf_machine, .e_version = EV_CURRENT,
          .e_phoff = segment, .e_phentsize = ELF_SIZE(wide, Phdr), .e_phnum = 1, .e_shoff = headers,
          .e_shentsize = header_size, .e_shnum = count + 2, .e_shstrndx = 1);
    STORE(file + segment, wide, Phdr, .p_type = PT_LOAD, .p_vaddr = mapped->start - mapped->bias,
          .p_memsz = mapped->end - mapped->start, .p_align = 1);
    STORE(file + headers + header_size, wide, Shdr, .sh_type = SHT_STRTAB, .sh_offset = names,
          .sh_size = names_size);
    for (size_t i = 0; i < count; i++) {
        const size_t name = (i + 1) * NAME_ROOM;
        memcpy(file + names + name, sections[i].name, strnlen(sections[i].name, NAME_ROOM - 1));
        if (sections[i].size)
            STORE(file + headers + (i + 2) * header_size, wide, Shdr, .sh_name = name,
                  .sh_type = SHT_PROGBITS, .sh_addr = sections[i].address, .sh_offset = offset,
                  .sh_size = sections[i].size);
        sections[i].bytes = (uint8_t *)file + offset;
        offset += align_up(sections[i].size + 1, ALIGNMENT);
    }
    return file;
}
