#include "native/dw/cfi.h"
