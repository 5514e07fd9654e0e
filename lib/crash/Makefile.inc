libinternal_a_SOURCES += lib/crash/crash.c lib/crash/crash.h
libinternal_a_SOURCES += lib/crash/events.c
libinternal_a_SOURCES += lib/crash/messages.c
libinternal_a_SOURCES += lib/crash/places.c
libinternal_a_SOURCES += lib/crash/reader.c lib/crash/reader.h
