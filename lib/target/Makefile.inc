libinternal_a_SOURCES += lib/target/process.c lib/target/process.h
libinternal_a_SOURCES += lib/target/process_pages.c lib/target/process_pages.h
