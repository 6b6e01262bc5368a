/* Which toleration makes which other one needless. */
#include "tolerations.h"

static bool has_same(const json_t *a, const json_t *b, const char *key)
{
    return gr_streq(gr_get_text(a, key), gr_get_text(b, key));
}

static bool lasts_as_long(const json_t *wide, const json_t *narrow)
{
    if (!gr_streq(gr_get_str(wide, "effect"), "NoExecute") || !gr_get(wide, "tolerationSeconds"))
        return true;
    if (!gr_get(narrow, "tolerationSeconds"))
        return false;
    return gr_get_int(wide, "tolerationSeconds") >= gr_get_int(narrow, "tolerationSeconds");
}

static bool covers(const json_t *wide, const json_t *narrow)
{
    if (gr_json_equal(wide, narrow))
        return true;
    if (gr_get(wide, "effect") && !has_same(wide, narrow, "effect"))
        return false;
    if (!lasts_as_long(wide, narrow))
        return false;

    if (gr_streq(gr_get_str(wide, "operator"), "Exists"))
        return !gr_get(wide, "key") || has_same(wide, narrow, "key");

    /* The server wants the operator written out here, although Equal is the default. */
    return gr_streq(gr_get_str(narrow, "operator"), "Equal") && has_same(wide, narrow, "key") &&
           has_same(wide, narrow, "value");
}

/* Of two that are equal, the first stays. */
static bool is_needless(const json_t *all, size_t index, const json_t *kept_so_far)
{
    const json_t *toleration = json_array_get(all, index);
    gr_each(kept, kept_so_far)
        if (covers(kept, toleration))
            return true;

    gr_each(later, all)
        if (gr_index(later) > index && !gr_json_equal(later, toleration) && covers(later, toleration))
            return true;
    return false;
}

void gr_merge_tolerations(json_t *spec, const json_t *more)
{
    json_auto_t *all = json_array();
    json_array_extend(all, gr_edit(spec, "tolerations"));
    json_array_extend(all, (json_t *)more);

    json_auto_t *kept = json_array();
    gr_each(toleration, all)
        if (!is_needless(all, gr_index(toleration), kept))
            json_array_append_new(kept, gr_json_copy(toleration));
    if (json_array_size(kept))
        gr_put(spec, gr_steal(kept), "tolerations");
}
