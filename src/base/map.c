/* The map, on the C library's balanced tree, whose time no choice of names can spoil. That tree cannot be changed
 * during a walk, so the entries are also in a list. */
#include <grapnel/base/map.h>
#include <grapnel/base/text.h>

#include <search.h>

/* One block holds this, then the value, and then the name. The tree holds pointers to the field `name`. */
struct gr_map_entry {
    const char *name;
    struct gr_map_entry *previous;
    struct gr_map_entry *next;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void *value_of(struct gr_map_entry *entry)
{
    return entry ? entry + 1 : NULL;
}

static struct gr_map_entry *entry_of(const void *value)
{
    return (struct gr_map_entry *)value - 1;
}

void *gr_map_find(const struct gr_map *map, const char *name)
{
    struct gr_map_entry **found = tfind(&name, &map->tree, compare_names);
    if (!found)
        return NULL;
    return value_of(*found);
}

void *gr_map_ensure(struct gr_map *map, const char *name)
{
    void *value = gr_map_find(map, name);
    if (value)
        return value;

    size_t name_size = strlen(name) + 1;
    struct gr_map_entry *entry = gr_alloc_zeroed(1, sizeof *entry + map->value_size + name_size);
    if (!entry)
        return NULL;
    entry->name = memcpy((char *)value_of(entry) + map->value_size, name, name_size);
    if (!tsearch(entry, &map->tree, compare_names)) {
        free(entry);
        return NULL;
    }

    entry->next = map->first;
    if (map->first)
        map->first->previous = entry;
    map->first = entry;
    map->count++;
    return value_of(entry);
}

void gr_map_remove(struct gr_map *map, void *value)
{
    struct gr_map_entry *entry = entry_of(value);
    tdelete(entry, &map->tree, compare_names);
    if (entry->next)
        entry->next->previous = entry->previous;
    if (entry->previous)
        entry->previous->next = entry->next;
    else
        map->first = entry->next;

    map->count--;
    free(entry);
}

void gr_map_clear(struct gr_map *map)
{
    tdestroy(map->tree, free);
    *map = (struct gr_map){.value_size = map->value_size};
}

const char *gr_map_get_name(const void *value)
{
    return entry_of(value)->name;
}

void *gr_map_get_next(const struct gr_map *map, const void *value)
{
    if (!value)
        return value_of(map->first);
    return value_of(entry_of(value)->next);
}
