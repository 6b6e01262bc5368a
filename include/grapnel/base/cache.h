/* A small cache of reference-counted values, bounded in entries, weight and age.
 * When full it drops what was used longest ago. Any thread may call. */
#pragma once

#include <grapnel/base/memory.h>

struct gr_cache_policy {
    size_t max_entries;
    size_t max_weight; /* 0 for no bound */
    void (*retain)(void *value);
    void (*release)(void *value);
};

struct gr_cache;
struct gr_cache *gr_cache_new(struct gr_cache_policy policy);
void gr_cache_free(struct gr_cache *cache);

/* A new reference to the value, or NULL if it is absent or too old. */
void *gr_cache_find_new(struct gr_cache *cache, const char *key);

/* Keeps its own reference, in place of any under key. May keep nothing. */
void gr_cache_store(struct gr_cache *cache, const char *key, void *value, size_t weight, int64_t life_ms);

/* What is too old otherwise stays in memory until the next put. */
void gr_cache_drop_expired(struct gr_cache *cache);

void gr_cache_clear(struct gr_cache *cache);
