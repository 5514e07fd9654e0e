libinternal_a_SOURCES += lib/hotspot/activation.h lib/hotspot/items_code.def
libinternal_a_SOURCES += lib/hotspot/exports.c lib/hotspot/exports.h
libinternal_a_SOURCES += lib/hotspot/symbol.c lib/hotspot/symbol.h
libinternal_a_SOURCES += lib/hotspot/tables.c lib/hotspot/tables.h
libinternal_a_SOURCES += lib/hotspot/vm.c lib/hotspot/vm.h
