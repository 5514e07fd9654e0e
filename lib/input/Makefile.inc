libinternal_a_SOURCES += lib/input/input.c lib/input/input.h
