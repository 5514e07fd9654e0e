#include "native/elf_view.h"

/* Headers, one segment that spans the module, and a byte in place of each section. */
static Elf *open_shell(const struct library *library, const struct elf_section *sections,
                       size_t count)
{
    static const uint8_t PLACEHOLDER = 0;
    const struct arch *arch = library->native->target->arch;
    const struct module *module = library->module;
    struct elf_file shell = {
        .header = {.wide = arch->word_size == 8, .type = ET_DYN, .machine = arch->elf_machine}};
    VEC_PUSH(&shell.segments, (struct elf_segment){.type = PT_LOAD,
                                                   .address = module->start - module->bias,
                                                   .memory_size = module->end - module->start,
                                                   .alignment = 1});
    VEC_PUSH(&shell.sections, (struct elf_section){.name = ""});
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&shell.sections,
                 (struct elf_section){.name = sections[i].bytes.size ? sections[i].name : "",
                                      .type = SHT_PROGBITS,
                                      .address = sections[i].address,
                                      .bytes = {&PLACEHOLDER, 1}});
    byte_buffer bytes = {0};
    elf_file_write_slim(&shell, &bytes);
    Elf *elf =
        elf_memory(arena_copy(&library->native->arena, bytes.items, bytes.count), bytes.count);
    VEC_FREE(&bytes);
    elf_file_free(&shell);
    return elf;
}

Elf *elf_view_open(const struct library *library, const struct elf_section *sections, size_t count)
{
    Elf *elf = open_shell(library, sections, count);
    for (size_t i = 0; i < count; i++) {
        /* Which of the two libdw asks for depends on the section and on its version. */
        Elf_Scn *section = elf_getscn(elf, i + 1);
        Elf_Data *forms[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
        for (size_t j = 0; j < ARRAY_SIZE(forms) && forms[j]; j++) {
            forms[j]->d_buf = (void *)sections[i].bytes.data;
            forms[j]->d_size = sections[i].bytes.size;
        }
    }
    return elf;
}
