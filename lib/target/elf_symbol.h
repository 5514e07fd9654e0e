/* Moved. */
#include "elf/elf_file.h"
