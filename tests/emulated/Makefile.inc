.PHONY: check-emulated check-settings corpus-aarch64
check-emulated: all
	for pages in 4k 16k; do \
	  BUILD=$(abs_builddir) PAGES=$$pages bats $(srcdir)/tests/emulated/aarch64.bats || exit; \
	done

check-settings: all
	for suite in bullseye trixie; do \
	  BUILD=$(abs_builddir) SUITE=$$suite bats $(srcdir)/tests/emulated/settings.bats || exit; \
	done

corpus-aarch64:
	KEEP=$(abs_srcdir)/corpus/aarch64 $(MAKE) check-emulated
