libinternal_a_SOURCES += lib/heap/blocks.c
libinternal_a_SOURCES += lib/heap/dominators.c lib/heap/dominators.h
libinternal_a_SOURCES += lib/heap/graph.c lib/heap/graph.h
libinternal_a_SOURCES += lib/heap/heap.c lib/heap/heap.h
libinternal_a_SOURCES += lib/heap/holders.c lib/heap/holders.h
libinternal_a_SOURCES += lib/heap/live_heap.c lib/heap/live_heap.h
libinternal_a_SOURCES += lib/heap/loaders.c
libinternal_a_SOURCES += lib/heap/mark.c lib/heap/mark.h
libinternal_a_SOURCES += lib/heap/paths.c lib/heap/paths.h
libinternal_a_SOURCES += lib/heap/retained.c lib/heap/retained.h
libinternal_a_SOURCES += lib/heap/roots.c lib/heap/roots.h
libinternal_a_SOURCES += lib/heap/stack_roots.c lib/heap/stack_roots.h

check_PROGRAMS += tests/unit/heap_test
