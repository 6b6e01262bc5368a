/* Keys, as text and in messages. */
#include <grapnel/kube/key.h>
#include <grapnel/kube/object.h>

struct gr_key_text gr_key_to_text(struct gr_key key)
{
    struct gr_key_text out;
    gr_print(out.text, sizeof out.text, "%s/%s/%s/%s", key.group, key.resource, key.namespace, key.name);
    return out;
}

bool gr_key_parse(const char *text, struct gr_key_text *storage, struct gr_key *key)
{
    if (!text || strlen(text) >= sizeof storage->text)
        return false;

    char *rest = gr_print(storage->text, sizeof storage->text, "%s", text);
    key->group = strsep(&rest, "/");
    key->resource = strsep(&rest, "/");
    key->namespace = strsep(&rest, "/");
    key->name = rest;
    return gr_is_path_segment(key->name);
}

bool gr_key_text_is_of(const char *text, const char *group, const char *resource)
{
    gr_each_text(part, group, resource) {
        size_t len = strlen(*part);
        if (strncmp(text, *part, len) != 0 || text[len] != '/')
            return false;
        text += len + 1;
    }
    return true;
}

struct gr_name gr_describe_key(struct gr_key key)
{
    struct gr_name resource;
    if (*key.group)
        gr_print(resource.text, sizeof resource.text, "%s.%s", key.resource, key.group);
    else
        gr_print(resource.text, sizeof resource.text, "%s", key.resource);

    return gr_describe((struct gr_ref){.kind = resource.text, .namespace = key.namespace, .name = key.name});
}
