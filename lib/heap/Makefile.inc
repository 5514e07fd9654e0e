libinternal_a_SOURCES += lib/heap/dominators.c lib/heap/dominators.h
libinternal_a_SOURCES += lib/heap/graph.c lib/heap/graph.h
libinternal_a_SOURCES += lib/heap/mark.c lib/heap/mark.h
libinternal_a_SOURCES += lib/heap/retained.c lib/heap/retained.h
libinternal_a_SOURCES += lib/heap/roots.c lib/heap/roots.h

check_PROGRAMS += tests/tools/census
check_PROGRAMS += tests/unit/heap_test
