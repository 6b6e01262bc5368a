/* Prometheus metrics. A family is a static variable beside the code it measures.
 * Label values must come from the program or its configuration, never from a
 * request. Any thread may call. */
#pragma once

#include <grapnel/base/map.h>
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

    struct gr_map series; /* by their labels; private, as are the rest */
    struct gr_buf snapshot;
    bool is_listed;
    struct gr_metric *next;
};

/* The series with one value for each label. It lasts as long as the process. Takes a lock: keep the result. The
 * functions below accept the NULL that a lack of memory gives. */
struct gr_series *gr_get_series(struct gr_metric *family, const char *const values[]);

/* The same as a reference, for labels that come from the configuration. The series goes with its last reference. It
 * has only the first slot_count of the family's slots. */
struct gr_series *gr_series_new(struct gr_metric *family, const char *const values[], size_t slot_count);
void gr_series_release(struct gr_series *series);

void gr_series_count(struct gr_series *series, size_t slot);
void gr_series_set(struct gr_series *series, int64_t value);
void gr_series_observe(struct gr_series *histogram, int64_t ns);

/* For a gauge whose series come and go, and so may be labelled with what is in the cluster. A snapshot starts zeroed.
 * The second function takes it in place of the family's last, all at once. The caller bounds its size. */
void gr_snapshot_add(struct gr_buf *snapshot, const struct gr_metric *family, const char *const values[],
                     int64_t value);
void gr_metric_take_snapshot(struct gr_metric *family, struct gr_buf *snapshot);

/* Every series, in the text exposition format. */
void gr_metrics_write(struct gr_buf *out);
