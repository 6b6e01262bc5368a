/* Finds what a wrong name was probably meant to be. */
#include <grapnel/kube/names.h>

#include "cures.h"

#include <strings.h>

bool gr_is_group_complete(const char *group)
{
    return !strchr(group, '.') || gr_is_built_in_group(group);
}

static struct gr_name spell(const struct gr_kind *kind, enum name_form form)
{
    struct gr_name name;
    if (form == AS_KIND)
        gr_print(name.text, sizeof name.text, "%s", kind->kind);
    else if (*kind->subresource)
        gr_print(name.text, sizeof name.text, "%s/%s", kind->plural, kind->subresource);
    else
        gr_print(name.text, sizeof name.text, "%s", kind->plural);
    return name;
}

/* Its singular counts too, as does the other form. */
static bool is_called(const struct gr_kind *kind, const char *name)
{
    if (strcasecmp(spell(kind, AS_RESOURCE).text, name) == 0)
        return true;
    return !*kind->subresource && strcasecmp(kind->kind, name) == 0;
}

static bool suggest_in_group(const struct gr_schemas *schemas, const char *group, const char *name,
                             enum name_form form, struct cure *cure)
{
    json_auto_t *names = json_array();
    gr_each_kind(kind, schemas) {
        if (!gr_streq(kind.group, group) || (form == AS_KIND && *kind.subresource))
            continue;
        if (is_called(&kind, name)) {
            gr_print(cure->text, sizeof cure->text, "; did you mean %s?", spell(&kind, form).text);
            return true;
        }

        /* A custom group's kinds are often alike, as machines and machinesets are, and we may know only some. */
        if (gr_is_group_complete(group) || gr_edit_distance(name, spell(&kind, form).text) == 1)
            json_array_append_new(names, gr_string_new(spell(&kind, form).text));
    }

    gr_autofree const char **choices = gr_string_list_new(names);
    if (choices)
        gr_print(cure->text, sizeof cure->text, "%s", gr_suggest("", name, choices).text);
    return *cure->text;
}

/* As a typing mistake would make it, or as rbac.k8s.io is to rbac.authorization.k8s.io. */
static bool is_like_group(const char *written, const char *known)
{
    bool starts_alike = strncmp(written, known, strcspn(written, ".") + 1) == 0;
    if (starts_alike && gr_ends_with(written, ".k8s.io") && gr_ends_with(known, ".k8s.io"))
        return true;
    return gr_edit_distance(written, known) <= 2;
}

/* Any custom group may have its own Service or Ingress, so for one of those the names must be alike. */
static bool suggest_other_group(const struct gr_schemas *schemas, const char *group, const char *name,
                                enum name_form form, struct cure *cure)
{
    gr_each_kind_called(kind, schemas, name) {
        if (gr_streq(kind.group, group) || !is_called(&kind, name))
            continue;
        if (!gr_is_group_complete(group) && !is_like_group(group, kind.group))
            continue;

        if (form == AS_KIND)
            gr_print(cure->text, sizeof cure->text, "; %s is in %s", kind.kind,
                     gr_join_api_version(kind.group, kind.version).text);
        else
            gr_print(cure->text, sizeof cure->text, "; %s is in the group \"%s\"", spell(&kind, form).text, kind.group);
        return true;
    }
    return false;
}

struct cure gr_cure_for_name(const struct gr_schemas *schemas, const char *group, const char *name,
                             enum name_form form)
{
    struct cure cure = {""};
    if (!suggest_other_group(schemas, group, name, form, &cure))
        suggest_in_group(schemas, group, name, form, &cure);
    return cure;
}

struct cure gr_cure_for_version(const struct gr_schemas *schemas, const struct gr_kind *kind)
{
    gr_auto_buf versions = {0};
    gr_each_kind_called(other, schemas, kind->plural) {
        if (gr_streq(other.group, kind->group) && gr_streq(other.plural, kind->plural) && !*other.subresource) {
            gr_buf_separate(&versions, " or ");
            gr_buf_add_text(&versions, other.version);
        }
    }

    struct cure cure;
    gr_print(cure.text, sizeof cure.text, "; use %s", gr_buf_text(&versions));
    return cure;
}
