libinternal_a_SOURCES += lib/sidecar/core_note.c lib/sidecar/core_note.h
libinternal_a_SOURCES += lib/sidecar/manifest.h
libinternal_a_SOURCES += lib/sidecar/read.c
libinternal_a_SOURCES += lib/sidecar/sidecar.h
libinternal_a_SOURCES += lib/sidecar/write.c
