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

/* The same for work that began at that time (see clock.h), and so may use any value that was still good then. */
void *gr_cache_find_as_of_new(struct gr_cache *cache, const char *key, int64_t began_at);

/* Keeps a reference of its own to value, in place of any other under key. It keeps nothing if the value is
 * heavier than the whole cache may be, or if an allocation has failed on this thread. */
void gr_cache_store(struct gr_cache *cache, const char *key, void *value, size_t weight, int64_t life_ms);

/* The same, with more to say. */
struct gr_cache_terms {
    size_t weight;
    int64_t expires_at;
    uint64_t tag; /* several values may have the same */
};
void gr_cache_store_on_terms(struct gr_cache *cache, const char *key, void *value, struct gr_cache_terms terms);

/* Ends the life of every value that has the tag, now. */
void gr_cache_expire(struct gr_cache *cache, uint64_t tag);

size_t gr_cache_weight(struct gr_cache *cache);

/* Without this call, expired values stay in memory until the next one is stored. */
void gr_cache_drop_expired(struct gr_cache *cache);

void gr_cache_clear(struct gr_cache *cache);
