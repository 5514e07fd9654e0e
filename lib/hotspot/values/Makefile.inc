libinternal_a_SOURCES += lib/hotspot/objects/value_text.c lib/hotspot/objects/value_text.h
