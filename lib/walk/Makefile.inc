libinternal_a_SOURCES += lib/walk/mutex.c lib/walk/mutex.h
