libinternal_a_SOURCES += lib/core/core_file.c lib/core/core_file.h
libinternal_a_SOURCES += lib/core/core_input.c
libinternal_a_SOURCES += lib/core/core_memory.c
libinternal_a_SOURCES += lib/core/core_notes.c
libinternal_a_SOURCES += lib/core/core_sidecar.c
libinternal_a_SOURCES += lib/core/core_state.h
libinternal_a_SOURCES += lib/core/direct_memory.c lib/core/direct_memory.h

check_PROGRAMS += tests/tools/direct
libinternal_a_SOURCES += lib/core/scraps.c lib/core/scraps.h
