/* The types of a policy's names, and the checking of its expressions. */
#include <grapnel/json/document.h>

#include "typing.h"

/* An API server's OpenAPI has neither of these. */
static const char own_schemas[] =
    "object: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true}\n"
    "request:\n"
    "  type: object\n"
    "  properties:\n"
    "    uid: &text {type: string}\n"
    "    name: *text\n"
    "    namespace: *text\n"
    "    subResource: *text\n"
    "    requestSubResource: *text\n"
    "    operation: {type: string, enum: [CREATE, UPDATE, DELETE, CONNECT]}\n"
    "    dryRun: {type: boolean}\n"
    "    kind: &kind {type: object, properties: {group: *text, version: *text, kind: *text}}\n"
    "    requestKind: *kind\n"
    "    resource: &resource {type: object, properties: {group: *text, version: *text, resource: *text}}\n"
    "    requestResource: *resource\n"
    "    userInfo:\n"
    "      type: object\n"
    "      properties:\n"
    "        username: *text\n"
    "        uid: *text\n"
    "        groups: &texts {type: array, items: *text}\n"
    "        extra: {type: object, additionalProperties: *texts}\n"
    "    object: {}\n"
    "    oldObject: {}\n"
    "    options: {type: object, x-kubernetes-preserve-unknown-fields: true}\n";

static void warn_once(void *context, GR_UNUSED enum gr_problem problem, const char *text)
{
    struct typing *typing = context;
    char line[16];
    gr_print(line, sizeof line, "%d", typing->at.line);
    if (gr_get(typing->said, line, text))
        return;

    gr_put(typing->said, json_true(), line, text);
    gr_caution(typing->at, "%s", text);
}

static struct gr_type own_type(const struct typing *typing, const char *name)
{
    return gr_type_of_schema(gr_get(json_array_get(typing->own_schemas, 0), name));
}

struct typing *gr_typing_new(struct gr_node spec, const char *const *names)
{
    if (!spec.report->schemas)
        return NULL;
    struct typing *typing = gr_new(struct typing);
    if (!typing)
        return NULL;

    gr_error ignored; /* only memory can fail, which the load reports */
    struct gr_document_options options = {.name = "request"};
    typing->own_schemas = gr_documents_read_new(own_schemas, strlen(own_schemas), options, &ignored);
    typing->checker = (struct gr_checker){.variables = typing->types, .report = warn_once, .context = typing};
    typing->schemas = spec.report->schemas;
    typing->names = names;
    typing->at = spec;
    typing->said = json_object();

    typing->any_object = gr_inferred_of_schema(&typing->checker, own_type(typing, "object"));
    gr_type_object(typing, typing->any_object);

    struct gr_kind namespace;
    if (gr_find_kind(NULL, "", "v1", "Namespace", &namespace))
        typing->types[NAME_NAMESPACE_OBJECT] = gr_inferred_of_schema(&typing->checker, namespace.type);
    return typing;
}

void gr_typing_free(struct typing *typing)
{
    if (!typing)
        return;

    if (gr_checker_gave_up(&typing->checker))
        gr_note(typing->at, "this rule is too large for all of its types to be checked; raise --max-cost");
    gr_checker_end(&typing->checker);
    json_decref(typing->own_schemas);
    json_decref(typing->said);
    free(typing);
}

void gr_type_object(struct typing *typing, const struct gr_inferred *type)
{
    if (!typing)
        return;
    typing->types[NAME_OBJECT] = gr_inferred_named(&typing->checker, type, "object");
    typing->types[NAME_OLD_OBJECT] = gr_inferred_named(&typing->checker, type, "oldObject");
    typing->target = (struct typed_target){.type = typing->types[NAME_OBJECT], .name = "object"};

    const struct gr_inferred *request = gr_inferred_completed(&typing->checker, own_type(typing, "request"), type);
    typing->types[NAME_REQUEST] = gr_inferred_named(&typing->checker, request, "request");
}

void gr_type_name_as(struct typing *typing, size_t slot, const struct gr_inferred *type)
{
    if (typing && slot < MAX_NAMES)
        typing->types[slot] = gr_inferred_named(&typing->checker, type, typing->names[slot]);
}

const struct gr_inferred *gr_type_list_of(struct typing *typing, const struct gr_inferred *items)
{
    return typing ? gr_inferred_list(&typing->checker, items) : NULL;
}

const struct gr_inferred *gr_type_expression(struct typing *typing, struct gr_node node,
                                             const struct gr_cel_program *program, const char *wanted)
{
    if (!typing || !program)
        return NULL;

    typing->at = node;
    const struct gr_inferred *type = gr_check_program(&typing->checker, program);
    if (wanted)
        gr_check_result(&typing->checker, type, wanted, node.key);
    return type;
}

struct typed_target gr_type_target(struct typing *typing, struct typed_target target)
{
    if (!typing)
        return target;

    struct typed_target previous = typing->target;
    typing->target = target;
    return previous;
}
