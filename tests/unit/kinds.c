/* Finding kinds among those of CRDs and the built-in ones. */
#include <grapnel/schema/kinds.h>

#include "support.h"

static void add_crd(struct gr_schemas *schemas, const char *group, const char *kind, const char *plural,
                    const char *version)
{
    json_auto_t *crd = json_pack("{s:s, s:s, s:{s:s, s:{s:s, s:s}, s:[{s:s, s:{s:{}}}]}}",
                                 "apiVersion", GR_CRD_GROUP "/v1",
                                 "kind", GR_CRD_KIND,
                                 "spec", "group", group, "names", "kind", kind, "plural", plural,
                                 "versions", "name", version, "subresources", "status");
    assert_int_equal(gr_schemas_add(schemas, crd), 1);
}

TEST(a_name_finds_its_kind_in_every_group)
{
    gr_auto_schemas schemas = {0};
    add_crd(&schemas, "a.io", "Job", "jobs", "v1");
    add_crd(&schemas, "b.io", "Sheep", "sheep", "v1");
    add_crd(&schemas, "a.io", "Job", "jobs", "v2");

    static const struct {
        const char *name;
        const char *found;
    } cases[] = {
        {"JOB", "a.io/v2/ a.io/v2/status batch/v1/ batch/v1/status"},
        {"jobs/scale", "a.io/v2/ a.io/v2/status batch/v1/ batch/v1/status"},
        {"Sheep", "b.io/v1/ b.io/v1/status"},
        {"jo", ""},
        {"", ""},
    };
    gr_each_of(row, cases, GR_COUNT(cases)) {
        gr_auto_buf found = {0};
        gr_each_kind_called(kind, &schemas, row->name) {
            gr_buf_separate(&found, " ");
            gr_buf_printf(&found, "%s/%s/%s", kind.group, kind.version, kind.subresource);
        }
        assert_string_equal(gr_buf_text(&found), row->found);
    }

    gr_each_kind(kind, &schemas)
        assert_false(gr_streq(kind.group, "a.io") && gr_streq(kind.version, "v1"));
}

/* At this number, a search through all of them for each would take minutes. */
TEST(many_crds_take_linear_time)
{
    const int count = 30000;
    gr_auto_schemas schemas = {0};
    char plural[16];
    for (int i = 0; i < count; i++)
        add_crd(&schemas, "a.io", "K", gr_print(plural, sizeof plural, "k%d", i), "v1");

    struct gr_kind kind;
    for (int i = 0; i < count; i++) {
        assert_true(gr_find_resource(&schemas, "a.io", NULL, gr_print(plural, sizeof plural, "k%d", i), &kind));
        assert_string_equal(kind.plural, plural);
    }
}

SUITE(kinds, T(a_name_finds_its_kind_in_every_group), T(many_crds_take_linear_time))
