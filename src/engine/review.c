#include <grapnel/engine/review.h>

void gr_review_deny(struct gr_review *review, int code, const char *fmt, ...)
{
    if (!review->code)
        review->code = code;
    gr_buf_separate(&review->denial, "; ");
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&review->denial, fmt, args);
    va_end(args);
}

void gr_review_warn(struct gr_review *review, const char *fmt, ...)
{
    char text[512];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    for (char *c = text; *c; c++) /* the API server drops a warning with a control character */
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    if (!review->warnings)
        review->warnings = json_array();
    gr_list_add_once(review->warnings, text);
}
