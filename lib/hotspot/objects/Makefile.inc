libinternal_a_SOURCES += lib/hotspot/objects/collector.c lib/hotspot/objects/collector.h
libinternal_a_SOURCES += lib/hotspot/objects/fields.c lib/hotspot/objects/fields.h
libinternal_a_SOURCES += lib/hotspot/objects/java_fields.def
libinternal_a_SOURCES += lib/hotspot/objects/java_heap.c lib/hotspot/objects/java_heap.h
libinternal_a_SOURCES += lib/hotspot/objects/klass.c lib/hotspot/objects/klass.h
libinternal_a_SOURCES += lib/hotspot/objects/stack_chunk.c lib/hotspot/objects/stack_chunk.h
libinternal_a_SOURCES += lib/hotspot/objects/zgc.c lib/hotspot/objects/zgc.h

# The object model
libinternal_a_SOURCES += lib/hotspot/objects/classes.c lib/hotspot/objects/classes.h
libinternal_a_SOURCES += lib/hotspot/objects/object_model.c lib/hotspot/objects/object_model.h
libinternal_a_SOURCES += lib/hotspot/objects/items_model.def
