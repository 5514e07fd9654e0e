/* corestack's commands. Each takes the arguments after its name, and returns the exit status. */
#pragma once

/* What runs when the first word names no command. */
int command_stacks(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_info(int argc, char **argv);

/* The lines of --help that list the other commands, malloced. */
char *commands_describe(void);
