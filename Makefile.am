AM_CPPFLAGS = -I$(srcdir)/lib -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(LIBRARY_CPPFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -ffunction-sections -fdata-sections -fstack-protector-strong \
	-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wformat=2 -Wundef -Wvla -Wpointer-arith
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed
if WERROR
AM_CFLAGS += -Werror
endif
if STATIC_TOOLS
AM_LDFLAGS += -static
# See src/out_of_memory.c.
AM_CPPFLAGS += -DSTATIC_TOOLS
WRAP_MALLOC = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
endif
ARFLAGS = cr

noinst_LIBRARIES = libinternal.a
libinternal_a_SOURCES =
CLEANFILES =
check_PROGRAMS =
EXTRA_DIST = .ci .clang-format .clang-tidy CHANGELOG.md LICENSE README.md corpus debian doc \
	src/completion.bash tests/all tests/bench tests/cli tests/debian-root tests/emulated \
	tests/expected-skips tests/fuzz tests/layers tests/lib tests/lint tests/run tests/setup tests/ship

# tests/layers says what each folder may include.
include lib/base/Makefile.inc
include lib/arch/Makefile.inc
include lib/instructions/Makefile.inc
include lib/io/Makefile.inc
include lib/elf/Makefile.inc
include lib/format/Makefile.inc
include lib/proc/Makefile.inc
include lib/ptrace/Makefile.inc
include lib/process/Makefile.inc
include lib/core/Makefile.inc
include lib/live/Makefile.inc
include lib/native/Makefile.inc
include lib/hotspot/Makefile.inc
include lib/report/Makefile.inc
include lib/crash/Makefile.inc
include lib/stacks/Makefile.inc
include lib/heap/Makefile.inc
include lib/info/Makefile.inc
include lib/render/Makefile.inc
include lib/capture/Makefile.inc

INTERNAL_LIBS = libinternal.a $(COMMON_LIBS) -liberty
# For the Check programs in tests/unit.
LDADD = $(INTERNAL_LIBS) $(LIBDW_LIBS) $(CHECK_LIBS)

bin_PROGRAMS = snapcore corestack
CLI_FILES = src/cli.c src/cli.h src/out_of_memory.c src/series.c src/series.h
# snapcore runs the JVM decoder too, but links without libdw.
snapcore_SOURCES = src/snapcore.c src/crash_handler.c src/crash_handler.h $(CLI_FILES)
snapcore_LDFLAGS = $(AM_LDFLAGS) $(WRAP_MALLOC)
snapcore_LDADD = $(INTERNAL_LIBS)
corestack_SOURCES = src/corestack.c src/commands.h src/session.c src/session.h $(CLI_FILES)
corestack_SOURCES += src/lazy_archive.c
corestack_SOURCES += src/view_options.c src/view_options.h
corestack_SOURCES += src/command_compare.c
corestack_SOURCES += src/command_heap.c
corestack_SOURCES += src/command_info.c
corestack_SOURCES += src/command_stacks.c
corestack_LDFLAGS = $(AM_LDFLAGS) $(WRAP_MALLOC)
corestack_LDADD = $(INTERNAL_LIBS) $(LIBDW_LIBS)

man_MANS = doc/corestack.1 doc/snapcore.1
doc_DATA = $(srcdir)/doc/*.schema.json $(srcdir)/doc/*.md $(srcdir)/doc/*.png
internalsdir = $(docdir)/internals
internals_DATA = $(srcdir)/doc/internals/*.md

# The README defines the manual's words. Installed, it lies beside the pages that it links to.
doc_DATA += installed/README.md
CLEANFILES += installed/README.md
installed/README.md: $(srcdir)/README.md
	$(AM_V_GEN)$(MKDIR_P) installed && sed 's|](doc/|](|g' $(srcdir)/README.md >$@

# Bash loads the file that is named after the command, and one file serves both.
completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/src/completion.bash "$(DESTDIR)$(completiondir)/corestack"
	ln -sf corestack "$(DESTDIR)$(completiondir)/snapcore"
uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/corestack" "$(DESTDIR)$(completiondir)/snapcore"

RUN_TESTS = BUILD="$(abs_builddir)" "$(abs_srcdir)/tests/run"

.PHONY: bench check-programs check-unit
check-programs: $(bin_PROGRAMS) $(check_PROGRAMS)

check-unit: check-programs
	$(RUN_TESTS) tests/unit/*_test

# These files of tests/cli read only what is stored, so they need no root, JDK or network.
CLI_TESTS = aarch64 captures layers
check-local: check-programs
	$(RUN_TESTS) tests/unit/*_test $(CLI_TESTS:%="$(abs_srcdir)/tests/cli/%.bats")

bench: all
	BUILD="$(abs_builddir)" $(srcdir)/tests/bench/report.py
	BUILD="$(abs_builddir)" $(srcdir)/tests/bench/capture.py
	BUILD="$(abs_builddir)" $(srcdir)/tests/bench/heap.py
	BUILD="$(abs_builddir)" $(srcdir)/tests/bench/many.py

include tests/emulated/Makefile.inc

clean-local:
	rm -rf tests/cache

dist-hook:
	find "$(distdir)" -name __pycache__ -prune -exec rm -rf {} +
