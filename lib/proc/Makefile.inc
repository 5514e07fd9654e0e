libinternal_a_SOURCES += lib/proc/facts.c
libinternal_a_SOURCES += lib/proc/files.c
libinternal_a_SOURCES += lib/proc/freeze.c lib/proc/freeze.h
libinternal_a_SOURCES += lib/proc/maps.c lib/proc/maps.h
libinternal_a_SOURCES += lib/proc/proc.c lib/proc/proc.h
libinternal_a_SOURCES += lib/proc/refusal.c lib/proc/refusal.h
libinternal_a_SOURCES += lib/proc/text.c lib/proc/text.h
libinternal_a_SOURCES += lib/proc/tracees.c lib/proc/tracees.h
