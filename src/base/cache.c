#include <grapnel/base/cache.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/text.h>
#include <grapnel/base/thread.h>

struct entry {
    uint64_t hash, last_use;
    char *key;
    void *value;
    size_t weight;
    int64_t expires;
};

/* At a few hundred entries, scanning hashes costs less than keeping a table would. */
struct gr_cache {
    pthread_mutex_t lock;
    struct gr_cache_policy policy;
    size_t count, weight;
    uint64_t uses;
    struct entry entries[];
};

struct gr_cache *gr_cache_new(struct gr_cache_policy policy)
{
    struct gr_cache *cache = gr_alloc(sizeof *cache + policy.max_entries * sizeof(struct entry));
    if (!cache)
        return NULL;
    *cache = (struct gr_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .policy = policy};
    if (!policy.max_weight)
        cache->policy.max_weight = SIZE_MAX / 2;
    return cache;
}

static void drop(struct gr_cache *cache, struct entry *entry)
{
    cache->weight -= entry->weight;
    cache->policy.release(entry->value);
    free(gr_steal(entry->key));
    *entry = cache->entries[--cache->count];
}

void gr_cache_clear(struct gr_cache *cache)
{
    gr_hold(&cache->lock);
    while (cache->count)
        drop(cache, &cache->entries[cache->count - 1]);
}

void gr_cache_free(struct gr_cache *cache)
{
    if (cache)
        gr_cache_clear(cache);
    free(cache);
}

static struct entry *find(struct gr_cache *cache, const char *key)
{
    uint64_t hash = gr_hash(key, strlen(key));
    for (size_t i = 0; i < cache->count; i++)
        if (cache->entries[i].hash == hash && gr_streq(cache->entries[i].key, key))
            return &cache->entries[i];
    return NULL;
}

void *gr_cache_find_new(struct gr_cache *cache, const char *key)
{
    gr_hold(&cache->lock);
    struct entry *entry = key ? find(cache, key) : NULL;
    if (!entry || entry->expires <= gr_now_ms())
        return NULL;
    entry->last_use = ++cache->uses;
    cache->policy.retain(entry->value);
    return entry->value;
}

static void drop_expired(struct gr_cache *cache)
{
    int64_t now = gr_now_ms();
    for (size_t i = cache->count; i > 0; i--)
        if (cache->entries[i - 1].expires <= now)
            drop(cache, &cache->entries[i - 1]);
}

void gr_cache_drop_expired(struct gr_cache *cache)
{
    gr_hold(&cache->lock);
    drop_expired(cache);
}

static void make_room(struct gr_cache *cache, size_t weight)
{
    drop_expired(cache);
    while (cache->count == cache->policy.max_entries || cache->weight + weight > cache->policy.max_weight) {
        struct entry *oldest = cache->entries;
        for (size_t i = 1; i < cache->count; i++)
            if (cache->entries[i].last_use < oldest->last_use)
                oldest = &cache->entries[i];
        drop(cache, oldest);
    }
}

void gr_cache_store(struct gr_cache *cache, const char *key, void *value, size_t weight, int64_t life_ms)
{
    gr_autofree char *own_key = gr_text_copy(key);
    if (!own_key || !value || gr_memory_failed() || weight > cache->policy.max_weight)
        return;
    gr_hold(&cache->lock);
    struct entry *old = find(cache, key);
    if (old)
        drop(cache, old);
    make_room(cache, weight);
    cache->policy.retain(value);
    cache->weight += weight;
    cache->entries[cache->count++] = (struct entry){
        .hash = gr_hash(key, strlen(key)),
        .last_use = ++cache->uses,
        .key = gr_steal(own_key),
        .value = value,
        .weight = weight,
        .expires = gr_now_ms() + life_ms,
    };
}
