/* Keeps a flag for each unit: whether it has matched. */
#include <grapnel/api/coverage.h>

void gr_coverage_free(struct gr_coverage *coverage)
{
    gr_map_clear(&coverage->units);
}

void gr_coverage_expect(struct gr_coverage *coverage, const struct gr_unit *unit)
{
    coverage->units.value_size = sizeof(bool);
    gr_map_ensure(&coverage->units, gr_unit_title(unit).text);
}

static bool *get_flag(const struct gr_coverage *coverage, const struct gr_unit *unit)
{
    if (!coverage)
        return NULL;
    return gr_map_find(&coverage->units, gr_unit_title(unit).text);
}

bool gr_coverage_awaits(const struct gr_coverage *coverage, const struct gr_unit *unit)
{
    const bool *has_matched = get_flag(coverage, unit);
    return has_matched && !*has_matched;
}

void gr_coverage_mark(struct gr_coverage *coverage, const struct gr_unit *unit)
{
    bool *has_matched = get_flag(coverage, unit);
    if (has_matched)
        *has_matched = true;
}

void gr_coverage_add_unmatched(const struct gr_coverage *coverage, const char *lead, struct gr_buf *out)
{
    json_auto_t *titles = json_array();
    gr_each_in_map(bool, has_matched, &coverage->units)
        if (!*has_matched)
            json_array_append_new(titles, gr_string_new(gr_map_get_name(has_matched)));
    gr_list_sort(titles, gr_compare_strings);

    gr_each(title, titles) {
        gr_buf_add_text(out, gr_index(title) == 0 ? lead : ", ");
        gr_buf_add_text(out, json_string_value(title));
    }
}
