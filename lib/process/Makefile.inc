libinternal_a_SOURCES += lib/process/foreign_stack.c lib/process/foreign_stack.h
libinternal_a_SOURCES += lib/process/module_file.c
libinternal_a_SOURCES += lib/process/module_images.c
libinternal_a_SOURCES += lib/process/module_list.c lib/process/module_list.h
libinternal_a_SOURCES += lib/process/module_state.h
libinternal_a_SOURCES += lib/process/target.c lib/process/target.h
libinternal_a_SOURCES += lib/process/unwinder.h
libinternal_a_SOURCES += lib/process/vouch.h
