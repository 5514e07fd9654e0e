/* Moved. */
#include "elf/elf_write.h"
