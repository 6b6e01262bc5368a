/* Readers follow topics. A topic is the key of an object or of a collection, or a collection's key and one label.
 * One lock guards all: each public function takes it, and the static ones expect it held. */
#include <grapnel/base/thread.h>
#include <grapnel/engine/readers.h>

#include <sys/queue.h>

enum {
    MAX_FOLLOWED_ITEMS = 16 /* of one list; a reader of more follows the whole collection */
};

struct reading {
    LIST_ENTRY(reading)
    of_topic;
    LIST_ENTRY(reading)
    of_reader;
    struct topic *topic;
    struct reader *reader;
};

struct topic {
    LIST_HEAD(, reading)
    readings;
};

struct reader {
    LIST_HEAD(, reading)
    readings;
};

struct gr_readers {
    struct gr_queue *queue;
    pthread_mutex_t lock;
    struct gr_map topics;
    struct gr_map readers; /* by the trigger's key */
};

struct gr_readers *gr_readers_new(struct gr_queue *queue)
{
    struct gr_readers *readers = gr_new(struct gr_readers);
    if (!readers)
        return NULL;

    readers->queue = queue;
    pthread_mutex_init(&readers->lock, NULL);
    readers->topics.value_size = sizeof(struct topic);
    readers->readers.value_size = sizeof(struct reader);
    return readers;
}

static void drop_reading(struct gr_readers *readers, struct reading *reading)
{
    LIST_REMOVE(reading, of_topic);
    LIST_REMOVE(reading, of_reader);
    if (LIST_EMPTY(&reading->topic->readings))
        gr_map_remove(&readers->topics, reading->topic);
    free(reading);
}

static void drop_reader(struct gr_readers *readers, struct reader *reader)
{
    struct reading *next = LIST_FIRST(&reader->readings);
    while (next) {
        struct reading *reading = next;
        next = LIST_NEXT(reading, of_reader);
        drop_reading(readers, reading);
    }
    gr_map_remove(&readers->readers, reader);
}

void gr_readers_free(struct gr_readers *readers)
{
    if (!readers)
        return;

    gr_each_in_map(struct reader, reader, &readers->readers)
        drop_reader(readers, reader);
    gr_map_clear(&readers->topics);
    free(readers);
}

void gr_readers_forget(struct gr_readers *readers, struct gr_key trigger)
{
    gr_hold(&readers->lock);
    struct reader *reader = gr_map_find(&readers->readers, gr_key_to_text(trigger).text);
    if (reader)
        drop_reader(readers, reader);
}

static struct reading *find_reading(const struct reader *reader, const char *topic)
{
    struct reading *reading;
    LIST_FOREACH(reading, &reader->readings, of_reader)
        if (gr_streq(gr_map_get_name(reading->topic), topic))
            return reading;
    return NULL;
}

static bool follow(struct gr_readers *readers, struct reader *reader, const char *topic_name)
{
    if (find_reading(reader, topic_name))
        return false;

    gr_autofree struct reading *reading = gr_new(struct reading);
    if (!reading)
        return false;
    struct topic *topic = gr_map_ensure(&readers->topics, topic_name);
    if (!topic)
        return false;

    struct reading *added = gr_steal(reading);
    added->topic = topic;
    added->reader = reader;
    LIST_INSERT_HEAD(&topic->readings, added, of_topic);
    LIST_INSERT_HEAD(&reader->readings, added, of_reader);
    return true;
}

bool gr_readers_add(struct gr_readers *readers, struct gr_key trigger, struct gr_key read)
{
    gr_hold(&readers->lock);
    struct reader *reader = gr_map_ensure(&readers->readers, gr_key_to_text(trigger).text);
    if (!reader)
        return false;
    return follow(readers, reader, gr_key_to_text(read).text);
}

/* No name has a slash, so this is no object's key. */
static struct gr_key_text label_topic(struct gr_key collection, struct gr_field label)
{
    struct gr_name term;
    const char *value = gr_or(json_string_value(label.value), "");
    collection.name = gr_print(term.text, sizeof term.text, "/%s=%s", label.key, value);
    return gr_key_to_text(collection);
}

/* An event shows only the labels that an object has now. So one that joins the list is noticed by any one label that
 * the selector demands, and one that leaves it by its name. */
void gr_readers_narrow(struct gr_readers *readers, struct gr_key trigger, struct gr_key collection,
                       const json_t *selector, const json_t *found)
{
    struct gr_field label = gr_first_field(gr_get(selector, "matchLabels"));
    if (!label.value || json_array_size(found) > MAX_FOLLOWED_ITEMS)
        return;

    gr_hold(&readers->lock);
    struct reader *reader = gr_map_find(&readers->readers, gr_key_to_text(trigger).text);
    struct reading *whole = reader ? find_reading(reader, gr_key_to_text(collection).text) : NULL;
    if (!whole)
        return;

    follow(readers, reader, label_topic(collection, label).text);
    gr_each(item, found) {
        struct gr_key key = {collection.group, collection.resource, gr_namespace_of(item), gr_name_of(item)};
        follow(readers, reader, gr_key_to_text(key).text);
    }
    drop_reading(readers, whole);
}

static void wake_readers_of(struct gr_readers *readers, const struct topic *topic)
{
    if (!topic)
        return;

    const struct reading *reading;
    LIST_FOREACH(reading, &topic->readings, of_topic)
        gr_queue_add_by_text(readers->queue, gr_map_get_name(reading->reader));
}

void gr_readers_wake(struct gr_readers *readers, struct gr_key object, const json_t *labels)
{
    gr_hold(&readers->lock);
    wake_readers_of(readers, gr_map_find(&readers->topics, gr_key_to_text(object).text));

    gr_each_text(namespace, object.namespace, "") {
        struct gr_key collection = {object.group, object.resource, *namespace, ""};
        wake_readers_of(readers, gr_map_find(&readers->topics, gr_key_to_text(collection).text));
        gr_each_field(label, labels)
            wake_readers_of(readers, gr_map_find(&readers->topics, label_topic(collection, label).text));
    }
}

void gr_readers_wake_all(struct gr_readers *readers, struct gr_key resource)
{
    gr_hold(&readers->lock);
    gr_each_in_map(struct topic, topic, &readers->topics)
        if (gr_key_text_is_of(gr_map_get_name(topic), resource.group, resource.resource))
            wake_readers_of(readers, topic);
}

void gr_readers_collect_triggers(struct gr_readers *readers, struct gr_key resource, struct gr_map *keys)
{
    gr_hold(&readers->lock);
    gr_each_in_map(struct reader, reader, &readers->readers)
        if (gr_key_text_is_of(gr_map_get_name(reader), resource.group, resource.resource))
            gr_map_ensure(keys, gr_map_get_name(reader));
}

size_t gr_readers_count(struct gr_readers *readers)
{
    gr_hold(&readers->lock);
    return readers->readers.count;
}
