/* Prometheus metrics. A family is a static variable beside the code it measures.
 * Series live as long as the process, so label values must come from the program
 * or its configuration, never from a request. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

enum gr_metric_type {
    GR_COUNTER,
    GR_GAUGE,
    GR_HISTOGRAM
};
struct gr_series;

struct gr_metric {
    const char *name;
    const char *help;
    enum gr_metric_type type;
    const char *const *labels; /* NULL-terminated, or NULL */

    /* Optionally one more label whose values are fixed. A series then has a slot
     * for each, which hot paths pick by index. */
    const char *slot_label;
    const char *const *slots;

    struct gr_series *series; /* private, as is next */
    struct gr_metric *next;
};

/* The series with one value for each label. Takes a lock: keep the result. The
 * functions below accept the NULL that a lack of memory gives. */
struct gr_series *gr_get_series(struct gr_metric *family, const char *const values[]);

void gr_series_count(struct gr_series *series, size_t slot);
void gr_series_set(struct gr_series *series, int64_t value);
void gr_series_observe(struct gr_series *histogram, int64_t ns);

/* Every series, in the text exposition format. */
void gr_metrics_write(struct gr_buf *out);
