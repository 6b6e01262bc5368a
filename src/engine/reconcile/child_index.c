/* The index of children. One lock guards it: each public function takes it, and the static ones expect it held. */
#include <grapnel/base/thread.h>
#include <grapnel/engine/child_index.h>

#include <sys/queue.h>

/* There is one for each child in the cluster, so it holds hashes where it can. */
struct child {
    LIST_ENTRY(child)
    siblings;
    struct trigger *trigger;
    uint64_t rule;
    uint64_t uid;
    int64_t version; /* the newest that is known; 0 if the server's are not numbers */
    uint64_t content;
    uint32_t listing; /* the number of the last listing that had begun when there was news of it */
    bool is_proved;
    bool has_left;  /* it was deleted, or lost its label */
    bool is_unseen; /* it changed during the trigger's running pass, which has not read it since */
};

struct trigger {
    LIST_HEAD(, child)
    children;
    bool is_in_pass;
    bool is_swept;
};

struct resource_state {
    bool was_listed;
    bool is_complete;
};

struct gr_child_index {
    struct gr_queue *queue;
    pthread_mutex_t listing_lock; /* two listings at once could each undo the other */

    pthread_mutex_t lock;
    struct gr_map children; /* these three are by key */
    struct gr_map triggers;
    struct gr_map resources;
    uint32_t listings;
};

struct gr_key_text gr_child_identity(const json_t *object)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(object));
    struct gr_key with_kind = {type.group, gr_kind_of(object), gr_namespace_of(object), gr_name_of(object)};
    return gr_key_to_text(with_kind);
}

struct gr_child_index *gr_child_index_new(struct gr_queue *queue)
{
    struct gr_child_index *index = gr_new(struct gr_child_index);
    if (!index)
        return NULL;

    index->queue = queue;
    pthread_mutex_init(&index->listing_lock, NULL);
    pthread_mutex_init(&index->lock, NULL);
    index->children.value_size = sizeof(struct child);
    index->triggers.value_size = sizeof(struct trigger);
    index->resources.value_size = sizeof(struct resource_state);
    return index;
}

void gr_child_index_free(struct gr_child_index *index)
{
    if (!index)
        return;

    gr_map_clear(&index->children);
    gr_map_clear(&index->triggers);
    gr_map_clear(&index->resources);
    free(index);
}

static uint64_t hash_text(const char *text)
{
    return gr_hash(text, strlen(text));
}

static int64_t version_number(const json_t *object)
{
    int64_t version;
    if (!gr_parse_int(gr_version_of(object), 1, INT64_MAX, &version))
        return 0;
    return version;
}

static bool is_of(const void *entry, struct gr_key resource)
{
    return gr_key_text_is_of(gr_map_get_name(entry), resource.group, resource.resource);
}

static struct gr_key_text name_of_resource(struct gr_key key)
{
    return gr_key_to_text((struct gr_key){key.group, key.resource, "", ""});
}

static void drop_if_unused(struct gr_child_index *index, struct trigger *trigger)
{
    if (LIST_EMPTY(&trigger->children) && !trigger->is_in_pass)
        gr_map_remove(&index->triggers, trigger);
}

static void drop_child(struct gr_child_index *index, struct child *child)
{
    struct trigger *trigger = child->trigger;
    LIST_REMOVE(child, siblings);
    gr_map_remove(&index->children, child);
    drop_if_unused(index, trigger);
}

/* The entry for a child, under that trigger. Its other fields are as they were, or zero. NULL if memory failed. */
static struct child *file_under(struct gr_child_index *index, struct gr_key key, const char *trigger_key)
{
    struct trigger *trigger = gr_map_ensure(&index->triggers, trigger_key);
    if (!trigger)
        return NULL;
    struct child *child = gr_map_ensure(&index->children, gr_key_to_text(key).text);
    if (!child) {
        drop_if_unused(index, trigger);
        return NULL;
    }
    if (child->trigger == trigger)
        return child;

    if (child->trigger) {
        LIST_REMOVE(child, siblings);
        drop_if_unused(index, child->trigger);
    }
    child->trigger = trigger;
    LIST_INSERT_HEAD(&trigger->children, child, siblings);
    return child;
}

static void wake_trigger_of(struct gr_child_index *index, struct child *child)
{
    child->content = 0;
    if (child->trigger->is_in_pass)
        child->is_unseen = true;
    else
        gr_queue_add_by_text(index->queue, gr_map_get_name(child->trigger));
}

/* The key of the trigger that an object's marks name. NULL if they name none, or the object is a mere copy. */
static const char *get_marked_trigger(const json_t *object)
{
    const char *identity = gr_get_annotation(object, GR_CHILD_ANNOTATION);
    if (identity && !gr_streq(identity, gr_child_identity(object).text))
        return NULL;

    const char *trigger_key = gr_get_annotation(object, GR_TRIGGER_ANNOTATION);
    struct gr_key_text copy;
    struct gr_key unused;
    if (!gr_key_parse(trigger_key, &copy, &unused))
        return NULL;
    return trigger_key;
}

/* For an object that the index does not know, though it may know a predecessor of the same name. */
static struct child *add_by_marks(struct gr_child_index *index, struct gr_key key, const json_t *object)
{
    const char *trigger_key = get_marked_trigger(object);
    if (!trigger_key)
        return NULL;
    struct child *child = file_under(index, key, trigger_key);
    if (!child)
        return NULL;

    child->rule = hash_text(gr_or(gr_get_label(object, GR_RULE_LABEL), ""));
    child->uid = hash_text(gr_uid_of(object));
    child->is_proved = gr_get_annotation(object, GR_CHILD_ANNOTATION) != NULL;
    return child;
}

/* Takes in a state of an object that is news. A known child stays with its trigger whatever its marks now say, since
 * those may be the very drift. If it was adopted, the adopter's pass says so. */
static void take_in(struct gr_child_index *index, struct gr_key key, const json_t *object, bool has_left,
                    bool wakes_if_unknown)
{
    struct child *child = gr_map_find(&index->children, gr_key_to_text(key).text);
    if (child)
        wake_trigger_of(index, child);

    bool is_known = child && child->uid == hash_text(gr_uid_of(object));
    if (!is_known && !has_left) {
        struct child *added = add_by_marks(index, key, object);
        if (added && wakes_if_unknown)
            wake_trigger_of(index, added);
        if (added)
            child = added;
        else
            has_left = true; /* something that is no child has taken the name */
    }

    const char *marked_trigger = get_marked_trigger(object);
    bool is_filed_there = child && gr_streq(marked_trigger, gr_map_get_name(child->trigger));
    if (marked_trigger && !is_filed_there)
        gr_queue_add_by_text(index->queue, marked_trigger);

    if (child) {
        child->version = version_number(object);
        child->has_left = has_left;
        child->listing = index->listings;
    }
}

void gr_child_index_observe(struct gr_child_index *index, const struct gr_resource *resource, const json_t *object,
                            bool has_left)
{
    struct gr_key key = gr_key_in(resource, gr_namespace_of(object), gr_name_of(object));
    int64_t version = version_number(object);

    /* A pass has often seen a change before its event comes, above all when it made that change itself. */
    gr_hold(&index->lock);
    const struct child *child = gr_map_find(&index->children, gr_key_to_text(key).text);
    if (child && version && (version < child->version || (version == child->version && !has_left)))
        return;
    take_in(index, key, object, has_left, true);
}

struct listing {
    struct gr_child_index *index;
    const struct gr_resource *resource;
    bool is_first; /* so every child is new to the index, and it is for a sweep to visit their triggers */
};

static bool take_in_listed(const json_t *object, void *argument, gr_error *err)
{
    const struct listing *listing = argument;
    struct gr_child_index *index = listing->index;
    struct gr_key key = gr_key_in(listing->resource, gr_namespace_of(object), gr_name_of(object));

    /* Here a lower version is news too, since the cluster may have been restored from a backup. */
    gr_hold(&index->lock);
    struct child *child = gr_map_find(&index->children, gr_key_to_text(key).text);
    if (child && child->version && child->version == version_number(object))
        child->listing = index->listings;
    else
        take_in(index, key, object, false, !listing->is_first);

    if (gr_memory_failed())
        return gr_fail_memory(err);
    return true;
}

/* Returns whether it is the resource's first. */
static bool begin_listing(struct gr_child_index *index, struct gr_key resource)
{
    gr_hold(&index->lock);
    index->listings++;
    const struct resource_state *state = gr_map_find(&index->resources, name_of_resource(resource).text);
    return !state || !state->was_listed;
}

static void end_listing(struct gr_child_index *index, struct gr_key resource)
{
    gr_hold(&index->lock);
    gr_each_in_map(struct child, child, &index->children) {
        if (child->listing == index->listings || child->has_left || !is_of(child, resource))
            continue;
        child->has_left = true;
        child->version = 0;
        wake_trigger_of(index, child);
    }

    struct resource_state *state = gr_map_ensure(&index->resources, name_of_resource(resource).text);
    if (state)
        state->was_listed = true;
}

bool gr_child_index_list(struct gr_child_index *index, struct gr_kube *kube, const struct gr_resource *resource,
                         struct gr_buf *version, gr_error *err)
{
    gr_hold(&index->listing_lock);
    struct gr_key everything = gr_key_in(resource, NULL, NULL);
    struct listing listing = {.index = index, .resource = resource, .is_first = begin_listing(index, everything)};

    json_auto_t *selector = gr_any_child_selector_new();
    struct gr_list list = {
        .of = {.api_version = resource->api_version, .kind = resource->plural},
        .selector = selector,
        .metadata_only = true,
        .version = version,
        .visit = take_in_listed,
        .context = &listing,
    };
    if (!gr_kube_visit(kube, &list, err))
        return false;

    end_listing(index, everything);
    return true;
}

json_t *gr_any_child_selector_new(void)
{
    return json_pack("{s:[{s:s, s:s}]}", "matchExpressions", "key", GR_RULE_LABEL, "operator", "Exists");
}

void gr_child_index_set_complete(struct gr_child_index *index, struct gr_key resource, bool is_complete)
{
    gr_hold(&index->lock);
    struct resource_state *state = gr_map_find(&index->resources, name_of_resource(resource).text);
    if (state)
        state->is_complete = is_complete;
}

bool gr_child_index_is_complete(struct gr_child_index *index, struct gr_key resource)
{
    gr_hold(&index->lock);
    const struct resource_state *state = gr_map_find(&index->resources, name_of_resource(resource).text);
    return state && state->is_complete;
}

void gr_child_index_drop(struct gr_child_index *index, struct gr_key resource)
{
    gr_hold(&index->lock);
    gr_each_in_map(struct child, child, &index->children)
        if (is_of(child, resource))
            drop_child(index, child);

    struct resource_state *state = gr_map_find(&index->resources, name_of_resource(resource).text);
    if (state)
        gr_map_remove(&index->resources, state);
}

void gr_child_index_begin_sweep(struct gr_child_index *index, struct gr_key resource, struct gr_map *keys)
{
    gr_hold(&index->lock);
    gr_each_in_map(struct trigger, trigger, &index->triggers) {
        if (!is_of(trigger, resource) || LIST_EMPTY(&trigger->children))
            continue;
        trigger->is_swept = true;
        gr_map_ensure(keys, gr_map_get_name(trigger));
    }
}

bool gr_child_index_take_sweep_mark(struct gr_child_index *index, struct gr_key trigger)
{
    gr_hold(&index->lock);
    struct trigger *entry = gr_map_find(&index->triggers, gr_key_to_text(trigger).text);
    if (!entry || !entry->is_swept)
        return false;

    entry->is_swept = false;
    return true;
}

void gr_child_index_begin_pass(struct gr_child_index *index, struct gr_key trigger)
{
    gr_hold(&index->lock);
    struct trigger *entry = gr_map_ensure(&index->triggers, gr_key_to_text(trigger).text);
    if (entry)
        entry->is_in_pass = true;
}

void gr_child_index_end_pass(struct gr_child_index *index, struct gr_key trigger, bool trigger_is_gone)
{
    gr_hold(&index->lock);
    struct trigger *entry = gr_map_find(&index->triggers, gr_key_to_text(trigger).text);
    if (!entry || !entry->is_in_pass)
        return;

    struct child *next = LIST_FIRST(&entry->children);
    while (next) {
        struct child *child = next;
        next = LIST_NEXT(child, siblings);
        if (child->is_unseen) {
            child->is_unseen = false;
            gr_queue_add(index->queue, trigger, GR_URGENT);
        } else if (trigger_is_gone && child->has_left) {
            drop_child(index, child);
        }
    }

    entry->is_in_pass = false;
    drop_if_unused(index, entry);
}

static bool belongs_to(const struct child *child, const struct gr_pass *pass)
{
    return child->rule == hash_text(pass->unit->name) &&
           gr_streq(gr_map_get_name(child->trigger), gr_key_to_text(pass->key).text);
}

struct gr_recollection gr_child_index_recall(struct gr_child_index *index, const struct gr_pass *pass,
                                             struct gr_key child)
{
    gr_hold(&index->lock);
    const struct child *entry = gr_map_find(&index->children, gr_key_to_text(child).text);
    if (!entry)
        return (struct gr_recollection){0};

    struct gr_recollection recollection = {.is_known = true, .has_left = entry->has_left};
    if (entry->is_proved && belongs_to(entry, pass)) {
        recollection.uid = entry->uid;
        recollection.content = entry->content;
    }
    return recollection;
}

bool gr_recollection_is_of(struct gr_recollection recollection, const json_t *stored)
{
    return recollection.uid && recollection.uid == hash_text(gr_uid_of(stored));
}

void gr_child_index_note(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key child,
                         const json_t *stored, uint64_t content)
{
    gr_hold(&index->lock);
    struct child *entry = file_under(index, child, gr_key_to_text(pass->key).text);
    if (!entry)
        return;

    entry->rule = hash_text(pass->unit->name);
    entry->listing = index->listings;

    /* The watch was quicker, with a later change. */
    int64_t version = version_number(stored);
    if (entry->is_unseen && (!version || version < entry->version))
        return;

    entry->uid = hash_text(gr_uid_of(stored));
    entry->version = version;
    entry->content = content;
    entry->is_proved = true;
    entry->has_left = false;
    entry->is_unseen = false;
}

void gr_child_index_forget(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key child)
{
    gr_hold(&index->lock);
    struct child *entry = gr_map_find(&index->children, gr_key_to_text(child).text);
    if (entry && !entry->is_unseen && belongs_to(entry, pass))
        drop_child(index, entry);
}

json_t *gr_child_index_keys_new(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key resource)
{
    json_t *keys = json_array();
    uint64_t rule = hash_text(pass->unit->name);

    gr_hold(&index->lock);
    const struct trigger *trigger = gr_map_find(&index->triggers, gr_key_to_text(pass->key).text);
    if (!trigger)
        return keys;

    const struct child *child;
    LIST_FOREACH(child, &trigger->children, siblings)
        if (child->rule == rule && is_of(child, resource))
            json_array_append_new(keys, gr_string_new(gr_map_get_name(child)));
    return keys;
}

void gr_child_index_wake(struct gr_child_index *index, struct gr_key child)
{
    gr_hold(&index->lock);
    const struct child *entry = gr_map_find(&index->children, gr_key_to_text(child).text);
    if (entry)
        gr_queue_add_by_text(index->queue, gr_map_get_name(entry->trigger));
}
