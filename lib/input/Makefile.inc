libinternal_a_SOURCES += lib/input/file.c lib/input/file.h
libinternal_a_SOURCES += lib/input/input.c lib/input/input.h
libinternal_a_SOURCES += lib/input/spool.c lib/input/spool.h
libinternal_a_SOURCES += lib/input/unpack.c lib/input/unpack.h
