/* The man page, from the same tables as --help. */
#include <grapnel/handlers/table.h>

#include "cli.h"

static void print_line(const char *format, ...) GR_PRINTF(1, 2);

/* A line of text, with all that troff would interpret escaped. */
static void print_line(const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    gr_vprint(text, sizeof text, format, args);
    va_end(args);
    fputs("\\&", stdout);
    for (const char *c = text; *c; c++) {
        static const char *const escapes[] = {"\\-", "\\e", "\\(aq", "\n\\&"};
        static const char special[] = "-\\'\n";
        const char *found = strchr(special, *c);
        if (found)
            fputs(escapes[found - special], stdout);
        else
            putchar(*c);
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag)
{
    char letter[8] = "";
    if (flag->letter)
        gr_print(letter, sizeof letter, "-%c, ", flag->letter);
    puts(".TP\n.B");
    print_line("%s--%s %s", letter, flag->name, gr_or(flag->value_name, ""));
    print_line("%s%s", flag->help, cli_flag_remarks(flag).text);
}

static void print_command(const struct command *command)
{
    printf(".SS \"grapnel %s [FLAGS] %s\"\n", command->name, gr_or(command->operands, ""));
    print_line("%s", command->details);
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
        print_line("%s", (*handler)->summary);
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
