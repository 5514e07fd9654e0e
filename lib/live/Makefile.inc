libinternal_a_SOURCES += lib/live/live_process.c lib/live/live_process.h
libinternal_a_SOURCES += lib/live/live_stack.c
libinternal_a_SOURCES += lib/live/observe.c lib/live/observe.h
libinternal_a_SOURCES += lib/live/page_copy.c lib/live/page_copy.h
libinternal_a_SOURCES += lib/live/pages.c lib/live/pages.h
libinternal_a_SOURCES += lib/live/resident_memory.c lib/live/resident_memory.h
