/* A map from names to fixed-size values, for indexes that grow with the cluster. A value never moves, so others may
 * point to it. The caller guards a map against other threads. */
#pragma once

#include <grapnel/base/memory.h>

/* Starts zeroed, but for value_size. */
struct gr_map {
    size_t value_size;
    size_t count;

    void *tree; /* private, as is first */
    struct gr_map_entry *first;
};
void gr_map_clear(struct gr_map *map);

/* Both lend the value. The second adds a zeroed one if there is none, and gives NULL only if memory failed. */
void *gr_map_find(const struct gr_map *map, const char *name);
void *gr_map_ensure(struct gr_map *map, const char *name);

void gr_map_remove(struct gr_map *map, void *value);
const char *gr_map_get_name(const void *value);

/* The value after that one, or with NULL the first, in no particular order. NULL at the end. */
void *gr_map_get_next(const struct gr_map *map, const void *value);

/* gr_each_in_map(type, value, map) declares value. It is safe to remove that value, but no other. */
#define gr_each_in_map(type, value, map) \
    for (__typeof__(type) *(value) = gr_map_get_next(map, NULL), *value##_next; \
         (value) && (value##_next = gr_map_get_next(map, value), true); (value) = value##_next)
