libinternal_a_SOURCES += lib/io/compress.c lib/io/compress.h
libinternal_a_SOURCES += lib/io/content.c lib/io/content.h
libinternal_a_SOURCES += lib/io/file.c lib/io/file.h
libinternal_a_SOURCES += lib/io/input.c lib/io/input.h
libinternal_a_SOURCES += lib/io/json_value.c lib/io/json_value.h
libinternal_a_SOURCES += lib/io/output_file.c lib/io/output_file.h
libinternal_a_SOURCES += lib/io/progress.h
libinternal_a_SOURCES += lib/io/sink.c lib/io/sink.h
libinternal_a_SOURCES += lib/io/spool.c lib/io/spool.h
libinternal_a_SOURCES += lib/io/tar.c lib/io/tar.h
libinternal_a_SOURCES += lib/io/unpack.c lib/io/unpack.h
libinternal_a_SOURCES += lib/io/ustar.c lib/io/ustar.h

check_PROGRAMS += tests/unit/compress_test
