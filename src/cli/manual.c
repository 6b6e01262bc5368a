/* The man page, from the same tables as --help. */
#include <grapnel/handlers/table.h>

#include "commands.h"
#include "help.h"

/* Prints text with all that troff would interpret escaped. \& keeps a line from being read as a request. */
static void print_line(const char *text)
{
    fputs("\\&", stdout);
    for (const char *c = text; *c; c++) {
        if (*c == '-')
            fputs("\\-", stdout);
        else if (*c == '\\')
            fputs("\\e", stdout);
        else if (*c == '\'')
            fputs("\\(aq", stdout);
        else if (*c == '\n')
            fputs("\n\\&", stdout);
        else
            putchar(*c);
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag)
{
    gr_auto_buf usage = {0};
    if (flag->letter)
        gr_buf_printf(&usage, "-%c, ", flag->letter);
    gr_buf_printf(&usage, "--%s %s", flag->name, gr_or(flag->value_name, ""));

    gr_auto_buf description = {0};
    cli_describe_flag(&description, flag);

    puts(".TP\n.B");
    print_line(gr_buf_text(&usage));
    print_line(gr_buf_text(&description));
}

static void print_command(const struct command *command)
{
    printf(".SS \"grapnel %s [FLAGS] %s\"\n", command->name, gr_or(command->operands, ""));
    print_line(command->details);
    for (const struct flag *const *group = command->groups; *group; group++)
        for (const struct flag *flag = *group; flag->name; flag++)
            print_flag(flag);
}

void cli_print_manual(void)
{
    puts(".TH GRAPNEL 1 \"\" \"grapnel " PACKAGE_VERSION "\"\n"
         ".SH NAME\ngrapnel \\- patch, validate and reconcile Kubernetes objects\n"
         ".SH SYNOPSIS\n.B grapnel\nCOMMAND [FLAGS]\n"
         ".SH DESCRIPTION\n"
         "grapnel is a Kubernetes admission webhook. At admission it patches and validates objects. Once a write is\n"
         "stored, it creates and updates the objects that should follow. What it does comes from these handlers:");
    for (const struct gr_handler *const *handler = gr_handlers; *handler; handler++) {
        printf(".TP\n.B %s\n", (*handler)->name);
        print_line((*handler)->summary);
    }
    puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
    puts(".SH ENVIRONMENT\n"
         "Each flag can also be set in the environment: \\-\\-some\\-flag is GRAPNEL_SOME_FLAG.\n"
         "With GATEWAY_INTERFACE set, grapnel is a CGI script, and ignores its arguments.\n"
         ".SH \"EXIT STATUS\"\n0 for success, 1 for a denial or failure, 2 for bad usage or configuration.\n"
         ".SH \"SEE ALSO\"\nThe manual, which is installed in share/doc/grapnel.");
}
