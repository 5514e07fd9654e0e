/* Tells the application's own code from the libraries that it runs on. */
#pragma once

#include "report/report.h"

/* Of the program, in Java, and not in a widely used server, framework, driver or pool. */
bool frame_in_application(const struct source_frame *frame);
