/* What an API server with its default settings does to an object, apart from calling webhooks. It does not validate.
 * Unless it says otherwise, each function edits the object in place, and copes with a value of any shape.
 * No I/O beyond an offline cluster. */
#pragma once

#include <grapnel/kube/client.h>
#include <grapnel/kube/offline.h>

/* Stands for the letters that the server or a controller draws for a name. */
#define RANDOM_SUFFIX "xxxxx"

/* How the note on a value of the wrong type starts. */
#define REFUSAL_NOTE "the API server would refuse it: "

static inline bool gr_is_built_in(const struct gr_served_kind *served, const char *group, const char *kind)
{
    return served->kind.is_built_in && gr_streq(served->kind.group, group) && gr_streq(served->kind.kind, kind);
}

/* Adds a sentence to an array, unless it is there. notes may be NULL. */
void gr_add_note(json_t *notes, const char *fmt, ...) GR_PRINTF(2, 3);

/* These are the steps of a request, in their order. */

/* Drops what the kind cannot hold, writes values as the server does, and sets defaults. Doing it twice changes
 * nothing more. Unknown fields and values of the wrong type get notes. */
void gr_decode(const struct gr_served_kind *served, json_t *object, json_t *notes);

/* The same, for an object whose other fields have been decoded already. They are left as they are. */
void gr_decode_metadata(const struct gr_served_kind *served, json_t *object, json_t *notes);

/* Removes the metadata that a client cannot choose for a new object. */
void gr_forget_server_metadata(json_t *object);

/* The mutating admission plugins, for a CREATE. They read the offline cluster. */
void gr_run_plugins(struct gr_kube *kube, const struct gr_served_kind *served, json_t *object);

/* What they bring back in an UPDATE. An old object that was written by hand lacks that, and then so does the new. */
void gr_run_plugins_on_update(const struct gr_served_kind *served, json_t *object, const json_t *old_object);

/* Notes each class that the object names and the offline cluster lacks, where the plugins would have used it. */
void gr_note_missing_classes(struct gr_kube *kube, const struct gr_served_kind *served, const json_t *object,
                             json_t *notes);

/* False if running them again after that change would surely do nothing. */
bool gr_plugins_may_act_again(const struct gr_served_kind *served, const json_t *before, const json_t *after);

/* What comes between mutation and validation, such as resetting the status. user is the request's userInfo. */
void gr_prepare_creation(const struct gr_served_kind *served, json_t *object, const json_t *user);
void gr_prepare_update(const struct gr_served_kind *served, json_t *object, const json_t *old_object);

/* A new object with the values that only a real server can choose, so that an expression finds them. It shares parts
 * with the given one, and must not be changed. was_sent_labels is false if its labels are all from defaults. */
json_t *gr_with_placeholders_new(const struct gr_served_kind *served, const json_t *object, bool was_sent_labels,
                                 int64_t now_ms);
void gr_add_placeholder_name(json_t *object);
