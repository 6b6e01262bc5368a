/* Passes over a value: with vector instructions where those can prove it valid, and otherwise byte by byte. */
#include "skip.h"

static bool skip_scalar(struct scanner *scanner, char first)
{
    struct span ignored;
    if (first == '"')
        return gr_scan_string(scanner, &ignored);
    if (first == '-' || (first >= '0' && first <= '9'))
        return gr_scan_number(scanner, NULL);
    return gr_scan_literal(scanner, NULL);
}

bool gr_skip_value_bytewise(struct scanner *scanner, int depth)
{
    char closers[GR_MAX_DEPTH]; /* of the containers that are open, innermost last */
    int open = 0;
    for (;;) {
        /* Pass a scalar or an empty container, or else enter a container. */
        char first = gr_scan_peek(scanner);
        bool more = false;
        if (first == '{' || first == '[') {
            if (depth + open >= gr_bounds.depth)
                return gr_scan_fail(scanner, "nested too deeply (--max-depth)");
            scanner->at++;
            char closer = first == '{' ? '}' : ']';
            more = !gr_scan_accept(scanner, closer);
            if (more)
                closers[open++] = closer;
        } else if (!skip_scalar(scanner, first)) {
            return false;
        }

        /* Leave each container that ends here. */
        while (!more) {
            if (!open)
                return true;
            if (!gr_scan_separator(scanner, closers[open - 1], &more))
                return false;
            if (!more)
                open--;
        }

        struct span key;
        if (closers[open - 1] == '}' && !gr_scan_key(scanner, &key))
            return false;
    }
}

bool gr_skip_value(struct scanner *scanner, int depth)
{
    char first = gr_scan_peek(scanner);
    if (first != '{' && first != '[')
        return skip_scalar(scanner, first);

    const char *past = gr_skim_container(scanner->at, scanner->end, depth);
    if (!past)
        return gr_skip_value_bytewise(scanner, depth);
    scanner->at = past;
    return true;
}
