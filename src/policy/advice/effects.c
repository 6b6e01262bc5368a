/* Warns of effects that the API server refuses, or that a controller undoes. */
#include "advice.h"
#include "policy/effects/rights.h"
#include "text.h"

#include <ctype.h>

/* RBAC lets no one hand out a right that they neither hold nor may hand out. */
static void advise_on_rights(struct gr_node object)
{
    struct gr_node rules = gr_node_field(object, "rules");
    bool is_role = gr_is_of_kind(object.value, GR_RBAC_GROUP, "Role");
    bool is_cluster_role = gr_is_of_kind(object.value, GR_RBAC_GROUP, "ClusterRole");
    bool aggregates = is_cluster_role && gr_is_set(gr_get(object.value, "aggregationRule"));
    if (aggregates && gr_is_set(rules.value))
        gr_caution(rules, "the controller manager writes the rules of a ClusterRole that has an aggregationRule, and "
                          "grapnel would keep undoing that; leave rules out");
    if (aggregates || ((is_role || is_cluster_role) && !gr_is_blank(rules.value)))
        gr_caution(object, "grapnel may create this only if it holds every right in it; grant it those, or the verb "
                           "escalate on %s, since manifests grants neither",
                   is_role ? "roles" : "clusterroles");

    if (gr_is_role_binding(object.value) && !gr_get_bound_resource(object.value))
        gr_caution(gr_node_field(object, "roleRef"),
                   "manifests grants bind only for a literal roleRef; grant grapnel the verb bind on the roles or "
                   "clusterroles that this may name");
}

static void advise_on_child(struct gr_node object)
{
    struct gr_node ttl = gr_node_field(gr_node_field(object, "spec"), "ttlSecondsAfterFinished");
    if (gr_is_of_kind(object.value, "batch", "Job") && gr_is_set(ttl.value))
        gr_caution(ttl, "a missing child is made again, even with sync: Once, so this Job would run for ever; "
                        "remove ttlSecondsAfterFinished");
    advise_on_rights(object);
}

static void advise_on_adoption(const struct effect *effect)
{
    if (effect->adopts && (gr_is_templated(effect->child.name) || gr_is_templated(effect->child.namespace)))
        gr_caution(effect->source,
                   "with adopt and a computed name or namespace, whoever writes the object picks which %s is taken "
                   "over; make sure that they may have any that the rule can name",
                   effect->child.kind);
}

static void advise_on_recreation(const struct effect *effect)
{
    if (effect->recreates && effect->sync == SYNC_EXACT)
        gr_caution(effect->source,
                   "with sync: Exact and recreate, this %s is deleted whenever someone fills in a field that cannot "
                   "change afterwards; use sync: Always if a controller does that",
                   effect->child.kind);
}

static bool mentions_lookup(const char *expression, const json_t *lookup)
{
    struct gr_name mention;
    gr_print(mention.text, sizeof mention.text, "lookups.%s", gr_get_text(lookup, "name"));
    for (const char *at = strstr(gr_or(expression, ""), mention.text); at; at = strstr(at + 1, mention.text)) {
        char next = at[strlen(mention.text)];
        if (!isalnum((unsigned char)next) && next != '_')
            return true;
    }
    return false;
}

static void advise_on_own_lookup(const struct policy *policy, const struct effect *effect)
{
    gr_each(lookup, gr_get(policy->source.value, "spec", "lookups")) {
        bool is_the_child = gr_streq(gr_kind_of(lookup), effect->child.kind) &&
                            gr_streq(gr_get_str(lookup, "objectName"), effect->child.name) &&
                            gr_streq(gr_get_text(lookup, "namespace"), gr_or(effect->child.namespace, ""));
        if (is_the_child && !effect->keeps && mentions_lookup(effect->when_text, lookup))
            gr_caution(effect->source, "its when looks up this very child, which is removed whenever when is false; "
                                       "to create it only if it is missing, use sync: Once");
    }
}

static void advise_on_clean_up(const struct policy *policy)
{
    struct gr_node spec = gr_node_field(policy->source, "spec");
    gr_each(lookup, gr_get(spec.value, "lookups")) {
        bool is_required = gr_get(lookup, "objectName") && !gr_get_bool(lookup, "optional");
        if (is_required && mentions_lookup(policy->clean_up_wait.text, lookup))
            gr_caution(gr_node_field(spec, "finalizer"),
                       "if the lookup %s is deleted first, as with its namespace, the object stays Terminating; "
                       "make the lookup optional",
                       gr_get_text(lookup, "name"));
    }
}

static void advise_on_duplicates(const struct policy *policy)
{
    json_auto_t *seen = json_object();
    gr_each_of(effect, policy->effects, policy->effect_count) {
        if (effect->type != EFFECT_CREATE || effect->when_text || gr_effect_has_loop(effect) || effect->is_in_workload)
            continue;

        struct gr_ref ref = effect->child;
        struct gr_group_version type = gr_split_api_version(ref.api_version);
        if (gr_get(seen, type.group, ref.kind, ref.namespace, ref.name))
            gr_caution(effect->source, "an earlier effect creates this %s too, so every pass will fail; merge the two",
                       ref.kind);
        gr_put(seen, json_true(), type.group, ref.kind, ref.namespace, ref.name);
    }
}

static bool drops_field(struct gr_type holder, const char *name, struct gr_property *property)
{
    return !gr_type_find_property(holder, name, property) && holder.kind == GR_TYPE_OBJECT && !gr_type_is_open(holder);
}

static void advise_on_status(const struct gr_match *match, struct gr_node condition, const char *plural)
{
    const struct gr_schemas *schemas = condition.report->schemas;
    gr_each_kind_called(kind, schemas, plural) {
        if (!gr_kind_is_resource(&kind, plural) || !gr_match_names(match, kind.group, kind.plural, GR_ANY_OPERATION))
            continue;
        struct gr_kind preferred;
        if (!gr_find_kind(schemas, kind.group, NULL, kind.kind, &preferred) ||
            !gr_streq(preferred.version, kind.version))
            continue;

        struct gr_property status = {0};
        struct gr_property conditions;
        if (drops_field(kind.type, "status", &status))
            gr_caution(condition, "%s have no status, so this cannot be set; use an annotation", kind.plural);
        else if (drops_field(status.type, "conditions", &conditions))
            gr_caution(condition, "%s have no conditions in their status; use an annotation", kind.plural);
    }
}

static void advise_on_condition(const struct gr_match *match, struct gr_node condition)
{
    json_auto_t *plurals = json_array();
    gr_each_of(rule, match->rules, match->rule_count)
        gr_each(resource, rule->resources)
            if (!strchr(json_string_value(resource), '/'))
                gr_list_add_once(plurals, json_string_value(resource));

    gr_each(plural, plurals)
        advise_on_status(match, condition, json_string_value(plural));
}

static void advise_on_mutate(const struct gr_match *match, struct gr_node mutate)
{
    gr_each_text(resource, "clusterrolebindings", "clusterroles", "rolebindings", "roles") {
        if (!gr_match_names(match, GR_RBAC_GROUP, *resource, GR_ANY_OPERATION))
            continue;

        const char *verb = gr_ends_with(*resource, "bindings") ? "bind on their roles" : "escalate on them";
        gr_caution(mutate,
                   "grapnel may change %s only if it holds every right that they give; grant it the verb %s, "
                   "or make this a mutation at admission",
                   *resource, verb);
    }
}

void gr_advise_on_effects(const struct policy *policy)
{
    advise_on_duplicates(policy);
    advise_on_clean_up(policy);
    gr_each_of(effect, policy->effects, policy->effect_count) {
        switch (effect->type) {
        case EFFECT_CREATE:
            advise_on_child(effect->source);
            advise_on_adoption(effect);
            advise_on_recreation(effect);
            advise_on_own_lookup(policy, effect);
            break;
        case EFFECT_MUTATE:
            advise_on_mutate(policy->match, effect->source);
            break;
        case EFFECT_CONDITION:
            advise_on_condition(policy->match, effect->source);
            break;
        case EFFECT_DELETE:
            break;
        }
    }
}
