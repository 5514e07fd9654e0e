/* Native unwinding and symbols. This folder is the only user of libdw. */
#pragma once

#include "process/target.h"
#include "process/unwinder.h"

struct native_options {
    string_list debug_dirs; /* Searched before /usr/lib/debug. */
    const char *sysroot;
    bool debuginfod; /* Nothing else uses the network. */
    bool lines;      /* For every frame. */
};

/* Cannot fail: what is missing shows in the frames. The target must outlive it. */
struct unwinder *native_open(const struct target *target, const struct native_options *options);
/* Also ends the processes that read DWARF. Takes NULL too. */
void native_close(struct unwinder *unwinder);
