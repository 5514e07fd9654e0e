/* One line for each distinct stack: its frames joined by semicolons, and how many threads have it.
 */
#include "render/flames.h"

struct stack {
    const struct view_thread *example;
    size_t count;
};

static void print_stack(const struct printer *printer, struct flames *flames,
                        const struct stack *stack)
{
    struct writer *out = printer->out;
    const struct process_identity *process = &printer->report->process;
    if (printer->options->several) {
        writer_text_replacing(out, process->name, ';', ",");
        writer_printf(out, "-%" PRId32 ";", process->host_pid ? process->host_pid : process->pid);
    }
    flames_trace(flames, printer, stack->example);
    VEC_EACH (label, &flames->path) {
        writer_put(out, label == flames->path.items ? "" : ";");
        writer_text_replacing(out, flames->labels.items[*label].text, ';', ",");
        writer_drain(out);
    }
    writer_put(out, " ");
    writer_decimal(out, stack->count);
    writer_end_line(out);
}

void print_folded(const struct printer *printer)
{
    struct flames flames = {0};
    struct intern paths = {0};
    VEC(struct stack) stacks = {0};
    VEC_EACH (shown, &printer->view.threads) {
        flames_trace(&flames, printer, *shown);
        if (!flames.path.count)
            continue;
        const uint32_t number =
            intern_add(&paths, flames.path.items, flames.path.count * sizeof(uint32_t));
        if (number >= stacks.count)
            VEC_PUSH(&stacks, (struct stack){*shown, 0});
        stacks.items[number].count++;
    }
    VEC_EACH (stack, &stacks)
        print_stack(printer, &flames, stack);
    VEC_FREE(&stacks);
    intern_free(&paths);
    flames_free(&flames);
}
