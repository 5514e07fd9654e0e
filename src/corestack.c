/* corestack: picks the command that the first word names. */
#include "commands.h"
#include "session.h"

const char *argp_program_version = "corestack " PACKAGE_VERSION;

static const struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"compare", "which threads are stuck, from several captures", command_compare},
    {"heap", "what fills the Java heap, and who holds it", command_heap},
    {"info", "where the memory went, and how the JVM is set up", command_info},
    {NULL, NULL, command_stacks},
};

char *commands_describe(void)
{
    char *text = xstrdup(commands->name ? "Other commands, each with its own --help:\n" : "");
    for (const struct command *command = commands; command->name; command++) {
        AUTO_FREE char *start = text;
        text = xasprintf("%s  corestack %-8s %s\n%s", start, command->name, command->summary,
                         command[1].name ? "" : "\n");
    }
    return text;
}

int main(int argc, char **argv)
{
    cli_handle_lack_of_memory(EXIT_NO_REPORT,
                              "raise the limit (ulimit -v), or run it on a machine with more");
    const struct command *command = commands;
    while (command->name && (argc < 2 || strcmp(argv[1], command->name) != 0))
        command++;
    if (!command->name)
        return command->run(argc, argv);
    /* argp takes the name in its usage lines and messages from the first argument. */
    AUTO_FREE char *name = xasprintf("corestack %s", command->name);
    argv[1] = name;
    return command->run(argc - 1, argv + 1);
}
