/* Keeps the metrics, and writes them in Prometheus's text format. The lock guards only which families and
 * series there are. Values are atomic, so recording one takes no lock. */
#include <grapnel/base/metrics.h>
#include <grapnel/base/thread.h>

#include <inttypes.h>
#include <stdatomic.h>

/* The upper bound of each bucket of a histogram, in microseconds. */
static const int64_t BUCKET_US[] = {25, 100, 250, 1000, 5000, 25000, 100000, 500000, 2500000, 10000000};

/* A histogram has a slot for each of those buckets, followed by these. */
enum {
    OVERFLOW_SLOT = GR_COUNT(BUCKET_US), /* counts what is above every bound */
    SUM_SLOT,                            /* in nanoseconds */
    HISTOGRAM_SLOTS
};

/* Its name in the family's map is its labels, as written between the braces. */
struct gr_series {
    struct gr_metric *family;
    size_t references;
    bool is_permanent;
    size_t slot_count;
    _Atomic int64_t slots[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gr_metric *families; /* those that have had a series or a snapshot */

static void add_label(struct gr_buf *out, const char *name, const char *value)
{
    gr_buf_separate(out, ",");
    gr_buf_printf(out, "%s=\"", name);
    for (const char *at = gr_or(value, ""); *at; at++) {
        if (*at == '\n')
            gr_buf_add_text(out, "\\n");
        else if (*at == '\\' || *at == '"')
            gr_buf_printf(out, "\\%c", *at);
        else
            gr_buf_add_char(out, *at);
    }
    gr_buf_add_char(out, '"');
}

static size_t count_slots(const struct gr_metric *family)
{
    if (family->type == GR_HISTOGRAM)
        return HISTOGRAM_SLOTS;

    /* A family without a slot label still has one slot, for its value. */
    if (!family->slots || !family->slots[0])
        return 1;

    size_t count = 0;
    while (family->slots[count])
        count++;
    return count;
}

static void add_labels(struct gr_buf *out, const struct gr_metric *family, const char *const values[])
{
    for (size_t i = 0; family->labels && family->labels[i]; i++)
        add_label(out, family->labels[i], values[i]);
}

/* With the lock held. */
static void list_family(struct gr_metric *family)
{
    if (family->is_listed)
        return;
    family->is_listed = true;
    family->next = families;
    families = family;
}

/* With the lock held. */
static struct gr_series *ensure_series(struct gr_metric *family, const char *const values[], size_t slot_count)
{
    gr_auto_buf labels = {0};
    add_labels(&labels, family, values);
    if (labels.failed)
        return NULL;

    family->series.value_size = sizeof(struct gr_series) + count_slots(family) * sizeof(int64_t);
    struct gr_series *series = gr_map_ensure(&family->series, gr_buf_text(&labels));
    if (!series || series->family)
        return series;

    series->family = family;
    series->slot_count = slot_count;
    list_family(family);
    return series;
}

struct gr_series *gr_get_series(struct gr_metric *family, const char *const values[])
{
    gr_hold(&lock);
    struct gr_series *series = ensure_series(family, values, count_slots(family));
    if (series)
        series->is_permanent = true;
    return series;
}

struct gr_series *gr_series_new(struct gr_metric *family, const char *const values[], size_t slot_count)
{
    gr_hold(&lock);
    struct gr_series *series = ensure_series(family, values, slot_count);
    if (series)
        series->references++;
    return series;
}

void gr_series_release(struct gr_series *series)
{
    if (!series)
        return;

    gr_hold(&lock);
    series->references--;
    if (series->references == 0 && !series->is_permanent)
        gr_map_remove(&series->family->series, series);
}

void gr_snapshot_add(struct gr_buf *snapshot, const struct gr_metric *family, const char *const values[],
                     int64_t value)
{
    gr_auto_buf labels = {0};
    add_labels(&labels, family, values);
    if (labels.len)
        gr_buf_printf(snapshot, "%s{%s} %" PRId64 "\n", family->name, labels.data, value);
    else
        gr_buf_printf(snapshot, "%s %" PRId64 "\n", family->name, value);
}

void gr_metric_take_snapshot(struct gr_metric *family, struct gr_buf *snapshot)
{
    gr_hold(&lock);
    gr_buf_free(&family->snapshot);
    family->snapshot = *snapshot;
    *snapshot = (struct gr_buf){0};
    list_family(family);
}

void gr_series_count(struct gr_series *series, size_t slot)
{
    if (series)
        atomic_fetch_add_explicit(&series->slots[slot], 1, memory_order_relaxed);
}

void gr_series_set(struct gr_series *series, int64_t value)
{
    if (series)
        atomic_store_explicit(&series->slots[0], value, memory_order_relaxed);
}

void gr_series_observe(struct gr_series *histogram, int64_t ns)
{
    if (!histogram)
        return;

    size_t bucket = 0;
    while (bucket < OVERFLOW_SLOT && ns > BUCKET_US[bucket] * 1000)
        bucket++;
    gr_series_count(histogram, bucket);
    atomic_fetch_add_explicit(&histogram->slots[SUM_SLOT], ns, memory_order_relaxed);
}

/* Writes a sample's name and labels, up to where its value goes. extra_label may be NULL. */
static void begin_sample(struct gr_buf *out, const struct gr_metric *family, const char *suffix,
                         const struct gr_series *series, const char *extra_label, const char *extra_value)
{
    gr_auto_buf labels = {0};
    gr_buf_add_text(&labels, gr_map_get_name(series));
    if (extra_label)
        add_label(&labels, extra_label, extra_value);

    if (labels.len)
        gr_buf_printf(out, "%s%s{%s} ", family->name, suffix, labels.data);
    else
        gr_buf_printf(out, "%s%s ", family->name, suffix);
}

/* A slot counts only its own bucket, while a bucket in the text format includes all those below it. */
static void write_histogram(struct gr_buf *out, const struct gr_metric *family, struct gr_series *series)
{
    int64_t count = 0;
    for (size_t i = 0; i <= OVERFLOW_SLOT; i++) {
        char bound[16] = "+Inf";
        if (i < OVERFLOW_SLOT)
            gr_print(bound, sizeof bound, "%g", (double)BUCKET_US[i] / 1e6);
        count += series->slots[i];
        begin_sample(out, family, "_bucket", series, "le", bound);
        gr_buf_printf(out, "%" PRId64 "\n", count);
    }

    begin_sample(out, family, "_sum", series, NULL, NULL);
    gr_buf_printf(out, "%.6f\n", (double)series->slots[SUM_SLOT] / 1e9);
    begin_sample(out, family, "_count", series, NULL, NULL);
    gr_buf_printf(out, "%" PRId64 "\n", count);
}

static void write_slots(struct gr_buf *out, const struct gr_metric *family, struct gr_series *series)
{
    for (size_t i = 0; i < series->slot_count; i++) {
        const char *slot_name = family->slots ? family->slots[i] : NULL;
        begin_sample(out, family, "", series, family->slot_label, slot_name);
        gr_buf_printf(out, "%" PRId64 "\n", atomic_load(&series->slots[i]));
    }
}

static void write_family(struct gr_buf *out, const struct gr_metric *family)
{
    static const char *const type_names[] = {
        [GR_COUNTER] = "counter",
        [GR_GAUGE] = "gauge",
        [GR_HISTOGRAM] = "histogram",
    };
    gr_buf_printf(out, "# HELP %s %s\n", family->name, family->help);
    gr_buf_printf(out, "# TYPE %s %s\n", family->name, type_names[family->type]);

    gr_each_in_map(struct gr_series, series, &family->series) {
        if (family->type == GR_HISTOGRAM)
            write_histogram(out, family, series);
        else
            write_slots(out, family, series);
    }
    gr_buf_add_text(out, gr_buf_text(&family->snapshot));
}

void gr_metrics_write(struct gr_buf *out)
{
    gr_hold(&lock);
    for (const struct gr_metric *family = families; family; family = family->next)
        if (family->series.count || family->snapshot.len)
            write_family(out, family);
}
