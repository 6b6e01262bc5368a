/* Fills in errors, adds context to them, and joins several into one. */
#include <grapnel/base/text.h>

#include <errno.h>

void gr_error_set(gr_error *err, gr_kind kind, const char *fmt, ...)
{
    /* An argument may point into err, so the text is made elsewhere first. */
    char text[sizeof err->text];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);

    memcpy(err->text, text, strlen(text) + 1);
    err->kind = kind;
    err->code = 0;
    err->reason[0] = '\0';
}

void gr_error_wrap(gr_error *err, const char *fmt, ...)
{
    /* The context gets half of the room at most, so that the cause is never pushed out whole. */
    char context[sizeof err->text / 2];
    va_list args;
    va_start(args, fmt);
    gr_vprint(context, sizeof context, fmt, args);
    va_end(args);

    char cause[sizeof err->text];
    memcpy(cause, err->text, strlen(err->text) + 1);
    gr_print(err->text, sizeof err->text, "%s: %s", context, cause);
}

void gr_error_set_errno(gr_error *err, gr_kind kind, const char *what)
{
    char space[128];
    gr_error_set(err, kind, "%s: %s", what, strerror_r(errno, space, sizeof space));
}

void gr_error_join(gr_error *all, const gr_error *one)
{
    if (all->kind == GR_OK)
        *all = *one;
    else
        gr_error_set(all, all->kind, "%s; %s", all->text, one->text);
}

bool gr_error_also(bool ok, gr_error *err, bool later_ok, const gr_error *later)
{
    if (ok)
        err->kind = GR_OK;
    if (!later_ok)
        gr_error_join(err, later);
    return ok && later_ok;
}
