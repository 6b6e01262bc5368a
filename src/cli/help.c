#include <grapnel/handlers/table.h>

#include "cli.h"

void cli_print_usage(FILE *out)
{
    fputs("grapnel patches, validates and reconciles Kubernetes objects.\n\n"
          "Usage: grapnel COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s  %s\n", (*command)->name, (*command)->summary);
    fputs("\nHandlers:\n", out);
    for (const struct gr_handler *const *handler = gr_handlers; *handler; handler++)
        fprintf(out, "  %-10s  %s\n", (*handler)->name, (*handler)->summary);
    fputs("\nRun grapnel COMMAND --help for its flags, or grapnel --version.\n"
          "Exit status: 0 success, 1 a denial or failure, 2 bad usage or configuration.\n",
          out);
}

struct gr_name cli_flag_remarks(const struct flag *flag)
{
    struct gr_name remarks;
    const char *zero = flag->type == DURATION && flag->choices ? flag->choices[0] : NULL;
    gr_print(remarks.text, sizeof remarks.text, "%s%s%s%s%s%s",
             flag->fallback ? " (default " : "", gr_or(flag->fallback, ""), flag->fallback ? ")" : "",
             zero ? "; 0 " : "", gr_or(zero, ""), flag->required ? " (required)" : "");
    return remarks;
}

static void print_flag(const struct flag *flag)
{
    char left[80];
    gr_print(left, sizeof left, "%c%c%c --%s %s", flag->letter ? '-' : ' ', flag->letter ? flag->letter : ' ',
             flag->letter ? ',' : ' ', flag->name, gr_or(flag->value_name, ""));
    printf("  %-33s %s%s\n", left, flag->help, cli_flag_remarks(flag).text);
}

void cli_print_help(const struct command *command)
{
    printf("Usage: grapnel %s [FLAGS] %s\n\n%s\n\nFlags:\n", command->name, gr_or(command->operands, ""),
           command->details);
    for (const struct flag *const *group = command->groups; *group; group++)
        for (const struct flag *flag = *group; flag->name; flag++)
            print_flag(flag);
    puts("\nEach flag can also be set in the environment: --some-flag is GRAPNEL_SOME_FLAG.");
}
