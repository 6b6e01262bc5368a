/* Where an object is stored, whatever version it is read in. No I/O; any thread may call. */
#pragma once

#include <grapnel/kube/names.h>

/* No string is NULL. An empty name stands for the collection, and then an empty namespace for all of them. */
struct gr_key {
    const char *group;
    const char *resource; /* a plural */
    const char *namespace;
    const char *name;
};

/* "group/resource/namespace/name". Children hold their trigger's key in this form, so it cannot change. */
struct gr_key_text {
    char text[1024];
};
struct gr_key_text gr_key_to_text(struct gr_key key);

/* The reverse, for the key of one object. The key points into storage. */
bool gr_key_parse(const char *text, struct gr_key_text *storage, struct gr_key *key);

/* Whether the text of a key is that of an object or a collection of this resource. */
bool gr_key_text_is_of(const char *text, const char *group, const char *resource);

/* "resource.group namespace/name", for messages. */
struct gr_name gr_describe_key(struct gr_key key);
