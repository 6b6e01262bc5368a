#include <grapnel/engine/review.h>

enum {
    MAX_WARNINGS = 100 /* the API server passes on far fewer */
};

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
    if (json_array_size(review->warnings) == MAX_WARNINGS)
        return;
    char text[512];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    gr_blank_controls(text); /* or the API server would drop the warning */
    if (!review->warnings)
        review->warnings = json_array();
    gr_list_add_once(review->warnings, text);
}
