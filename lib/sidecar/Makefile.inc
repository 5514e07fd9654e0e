libinternal_a_SOURCES += lib/sidecar/core_note.c lib/sidecar/core_note.h
libinternal_a_SOURCES += lib/sidecar/sidecar.c lib/sidecar/sidecar.h
