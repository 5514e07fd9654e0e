/* Moved. */
#include "elf/frame_index.h"
