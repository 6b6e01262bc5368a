/* The life of a binding. */
#include "binding.h"

void gr_binding_free(struct binding *binding)
{
    if (!binding)
        return;

    gr_each_of(exception, binding->exceptions, binding->exception_count)
        gr_exception_release(*exception);
    free(binding->exceptions);
    gr_constants_free(&binding->constants);
    gr_params_free(&binding->params);
    gr_match_free(binding->further);
    json_decref(binding->constraints);
    gr_requirements_free(&binding->needs);
    gr_policy_release(binding->policy);
    free(binding->name);
    free(binding);
}

struct gr_name gr_binding_name(const struct binding *binding)
{
    const struct gr_origin *origin = &binding->origin;
    struct gr_name name;
    if (*origin->namespace)
        gr_print(name.text, sizeof name.text, "%s/%s", origin->namespace, origin->name);
    else if (*origin->binding)
        gr_print(name.text, sizeof name.text, "%s/%s", origin->name, origin->binding);
    else
        gr_print(name.text, sizeof name.text, "%s", origin->name);
    return name;
}

unsigned gr_actions_named(const json_t *names)
{
    unsigned actions = 0;
    if (gr_list_has(names, "Deny"))
        actions |= GR_DENY;
    if (gr_list_has(names, "Warn"))
        actions |= GR_WARN;
    if (gr_list_has(names, "Audit"))
        actions |= GR_AUDIT;
    return actions;
}

void gr_binding_project(const struct binding *binding, struct gr_projection *request)
{
    if (binding->further)
        gr_match_project(binding->further, request);
    if (binding->policy->copy_count) {
        gr_each_text(side, "object", "oldObject") {
            gr_project_all(request, *side, "apiVersion");
            gr_project_all(request, *side, "kind");

            struct gr_projection *owner = gr_project_items(gr_project(request, *side, "metadata", "ownerReferences"));
            gr_each_text(key, "apiVersion", "kind", "controller")
                gr_project_all(owner, *key);
        }
    }
    gr_filter_project(&binding->filter, request);
    gr_each_of(exception, binding->exceptions, binding->exception_count)
        gr_exception_project(*exception, request);
}
