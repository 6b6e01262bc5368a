/* A bounded cache that drops the least recently used entry. The entries lie in an unordered array:
 * at a few hundred of them, scanning their hashes costs less than keeping a table would. */
#include <grapnel/base/cache.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/text.h>
#include <grapnel/base/thread.h>

/* Half of the range, so that the sum of two weights cannot overflow. */
#define UNBOUNDED_WEIGHT (SIZE_MAX / 2)

struct entry {
    uint64_t hash;     /* of the key */
    uint64_t last_use; /* the cache's count of uses at the time */
    char *key;
    void *value;
    size_t weight;
    int64_t expires;
    uint64_t tag;
};

struct gr_cache {
    pthread_mutex_t lock;
    struct gr_cache_policy policy;
    size_t count;
    size_t weight; /* of all entries together */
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
        cache->policy.max_weight = UNBOUNDED_WEIGHT;
    return cache;
}

/* The last entry moves into the place of the one that is dropped. */
static void drop(struct gr_cache *cache, struct entry *entry)
{
    cache->weight -= entry->weight;
    cache->policy.release(entry->value);
    free(gr_steal(entry->key));

    cache->count--;
    *entry = cache->entries[cache->count];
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
    gr_each_of(entry, cache->entries, cache->count)
        if (entry->hash == hash && gr_streq(entry->key, key))
            return entry;
    return NULL;
}

void *gr_cache_find_new(struct gr_cache *cache, const char *key)
{
    return gr_cache_find_as_of_new(cache, key, gr_now_ms());
}

void *gr_cache_find_as_of_new(struct gr_cache *cache, const char *key, int64_t began_at)
{
    if (!key)
        return NULL;

    gr_hold(&cache->lock);
    struct entry *entry = find(cache, key);
    if (!entry || entry->expires <= began_at)
        return NULL;

    entry->last_use = ++cache->uses;
    cache->policy.retain(entry->value);
    return entry->value;
}

/* It goes backwards, so that the entry which a drop moves has already been looked at. */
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

void gr_cache_expire(struct gr_cache *cache, uint64_t tag)
{
    int64_t now = gr_now_ms();
    gr_hold(&cache->lock);
    gr_each_of(entry, cache->entries, cache->count)
        if (entry->tag == tag && entry->expires > now)
            entry->expires = now;
}

size_t gr_cache_weight(struct gr_cache *cache)
{
    gr_hold(&cache->lock);
    return cache->weight;
}

static struct entry *find_least_recently_used(struct gr_cache *cache)
{
    struct entry *oldest = &cache->entries[0];
    for (size_t i = 1; i < cache->count; i++)
        if (cache->entries[i].last_use < oldest->last_use)
            oldest = &cache->entries[i];
    return oldest;
}

static bool has_room(const struct gr_cache *cache, size_t weight)
{
    return cache->count < cache->policy.max_entries && cache->weight + weight <= cache->policy.max_weight;
}

static void make_room(struct gr_cache *cache, size_t weight)
{
    drop_expired(cache);
    while (!has_room(cache, weight))
        drop(cache, find_least_recently_used(cache));
}

void gr_cache_store(struct gr_cache *cache, const char *key, void *value, size_t weight, int64_t life_ms)
{
    struct gr_cache_terms terms = {.weight = weight, .expires_at = gr_now_ms() + life_ms};
    gr_cache_store_on_terms(cache, key, value, terms);
}

void gr_cache_store_on_terms(struct gr_cache *cache, const char *key, void *value, struct gr_cache_terms terms)
{
    size_t weight = terms.weight;
    gr_autofree char *own_key = gr_text_copy(key);
    if (!own_key || !value || weight > cache->policy.max_weight)
        return;

    /* After a failed allocation the value may lack parts, and other work would go on using it. */
    if (gr_memory_failed())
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
        .expires = terms.expires_at,
        .tag = terms.tag,
    };
}
