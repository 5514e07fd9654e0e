libinternal_a_SOURCES += lib/output/compress.c lib/output/compress.h
libinternal_a_SOURCES += lib/output/content.c lib/output/content.h
libinternal_a_SOURCES += lib/output/file.c lib/output/file.h
libinternal_a_SOURCES += lib/output/progress.h
libinternal_a_SOURCES += lib/output/sink.c lib/output/sink.h
libinternal_a_SOURCES += lib/output/tar.c lib/output/tar.h
