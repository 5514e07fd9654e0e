libinternal_a_SOURCES += lib/format/activity_note.c lib/format/activity_note.h
libinternal_a_SOURCES += lib/format/core_note.c lib/format/core_note.h
libinternal_a_SOURCES += lib/format/footprint_text.c lib/format/footprint_text.h
libinternal_a_SOURCES += lib/format/sidecar.c lib/format/sidecar.h
