libinternal_a_SOURCES += lib/corefile/corefile.c lib/corefile/corefile.h
libinternal_a_SOURCES += lib/corefile/notes.c
