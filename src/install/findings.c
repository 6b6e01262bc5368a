/* A list of sentences without repeats. */
#include <grapnel/install/findings.h>

void gr_findings_add(struct gr_findings *findings, const char *fmt, ...)
{
    gr_auto_buf text = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&text, fmt, args);
    va_end(args);

    gr_autofree char *sentence = gr_buf_finish_new(&text);
    if (!sentence)
        return;
    gr_each_of(known, findings->sentences, findings->count)
        if (gr_streq(*known, sentence))
            return;

    char **slot = gr_append(findings->sentences, findings->count);
    if (slot)
        *slot = gr_steal(sentence);
}

void gr_findings_free(struct gr_findings *findings)
{
    gr_each_of(sentence, findings->sentences, findings->count)
        free(*sentence);
    free(findings->sentences);
    *findings = (struct gr_findings){0};
}
