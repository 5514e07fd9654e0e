libinternal_a_SOURCES += lib/hotspot/objects/collector.c lib/hotspot/objects/collector.h
libinternal_a_SOURCES += lib/hotspot/objects/fields.c lib/hotspot/objects/fields.h
libinternal_a_SOURCES += lib/hotspot/objects/java_heap.c lib/hotspot/objects/java_heap.h
libinternal_a_SOURCES += lib/hotspot/objects/klass.c lib/hotspot/objects/klass.h
libinternal_a_SOURCES += lib/hotspot/objects/stack_chunk.c lib/hotspot/objects/stack_chunk.h
libinternal_a_SOURCES += lib/hotspot/objects/zgc.c lib/hotspot/objects/zgc.h
