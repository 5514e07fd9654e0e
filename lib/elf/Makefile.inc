libinternal_a_SOURCES += lib/elf/elf_file.c lib/elf/elf_file.h
libinternal_a_SOURCES += lib/elf/elf_write.c lib/elf/elf_write.h
libinternal_a_SOURCES += lib/elf/note_stream.c lib/elf/note_stream.h
