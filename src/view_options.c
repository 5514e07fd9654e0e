#include "view_options.h"

#include "session.h"

enum { KEY_FRAMES = 768, KEY_FULL, KEY_SIGNATURES };

static const struct argp_option option_table[] = {
    {"frames", KEY_FRAMES, "KIND", 0, "all (the default), java (the default of jstack) or native",
     GROUP_OUTPUT},
    {"thread", 't', "TID-OR-NAME", 0,
     "Only these threads; a name may be a shell pattern; may be repeated", 0},
    {"depth", 'n', "N", 0, "At most N frames for each thread", 0},
    {"signatures", KEY_SIGNATURES, NULL, 0, "The descriptor of each Java method", 0},
    {"full", KEY_FULL, NULL, 0, "Every thread and frame: no grouping and no folding", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static const char *const kinds[] = {
        [FRAMES_ALL] = "all", [FRAMES_JAVA] = "java", [FRAMES_NATIVE] = "native", NULL};
    struct session *session = state->input;
    struct render_options *render = &session->render;
    switch (key) {
    case KEY_FRAMES:
        render->filter.frames = (enum frame_filter)cli_choice(state, "--frames", argument, kinds);
        session->frames_given = true;
        return 0;
    case 't':
        VEC_PUSH(&render->filter.threads, argument);
        return 0;
    case 'n':
        render->filter.depth = (size_t)cli_positive(state, "--depth", argument);
        return 0;
    case KEY_SIGNATURES:
        render->signatures = true;
        return 0;
    case KEY_FULL:
        render->full = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp view_options = {.options = option_table, .parser = parse_option};
