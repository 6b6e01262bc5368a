/* Hashes values, and keeps a table of those hashes with open addressing. */
#include <grapnel/base/hash.h>
#include <grapnel/net/address.h>

#include "index.h"

struct slot {
    uint32_t hash;
    uint32_t number; /* the position plus one; 0 in a free slot */
};

struct gr_cel_index {
    size_t mask; /* the number of slots, which is a power of two, less one */
    struct slot slots[];
};

static uint64_t hash_of(struct gr_cel_run *run, value any);

/* A member is hashed with its key or its index. The hashes are summed, so that a map's order does not count. */
static uint64_t hash_of_members(struct gr_cel_run *run, value collection)
{
    uint64_t sum = 0;
    each_member(at, collection) {
        if (run->stopped)
            break;
        uint64_t of_key = gr_mix(gr_mix_begin(collection.type), hash_of(run, at.key));
        sum += gr_mix(of_key, hash_of(run, at.item));
    }
    return sum;
}

static uint64_t hash_of(struct gr_cel_run *run, value any)
{
    size_t len = is_string_or_bytes(any) ? any.len : 0;
    if (!gr_cel_charge(run, 1 + len / BYTES_PER_COST))
        return 0;

    /* 1, 1u and 1.0 are equal. */
    if (is_number(any))
        return gr_mix_double(gr_mix_begin(CEL_DOUBLE), as_double(any));

    uint64_t hash = gr_mix_begin(any.type);
    switch (any.type) {
    case CEL_STRING:
    case CEL_BYTES:
        return gr_mix_text(hash, any.text, any.len);
    case CEL_LIST:
    case CEL_MAP:
        return gr_mix(hash, hash_of_members(run, any));
    case CEL_BOOL:
        return gr_mix(hash, any.b);
    case CEL_OPTIONAL:
        return any.count ? gr_mix(hash, hash_of(run, any.items[0])) : hash;
    case CEL_TIMESTAMP:
    case CEL_DURATION:
    case CEL_QUANTITY:
        return gr_mix(hash, (uint64_t)any.wide);
    case CEL_IP:
    case CEL_CIDR:
        return gr_mix_text(hash, any.address->text, strlen(any.address->text));
    case CEL_URL:
    case CEL_SEMVER:
    case CEL_IMAGE:
        return gr_mix(hash, hash_of(run, any.items[NORMAL_FORM]));
    default: /* types with only a few values */
        return hash;
    }
}

uint32_t gr_cel_hash(struct gr_cel_run *run, value any)
{
    return (uint32_t)hash_of(run, any);
}

struct gr_cel_index *gr_cel_index(struct gr_cel_run *run, size_t key_count)
{
    /* At least half of the slots stay free, so that a search soon comes to one. */
    size_t slot_count = 1;
    while (slot_count <= key_count * 2)
        slot_count *= 2;

    size_t size = sizeof(struct gr_cel_index) + slot_count * sizeof(struct slot);
    struct gr_cel_index *index = gr_cel_alloc(run, size, 1);
    if (!index)
        return NULL;

    memset(index, 0, size);
    index->mask = slot_count - 1;
    return index;
}

void gr_cel_index_add(struct gr_cel_index *index, uint32_t hash, size_t position)
{
    size_t at = hash & index->mask;
    while (index->slots[at].number)
        at = (at + 1) & index->mask;
    index->slots[at] = (struct slot){.hash = hash, .number = (uint32_t)position + 1};
}

bool gr_cel_next_candidate(struct candidate *at)
{
    for (;;) {
        const struct slot *slot = &at->index->slots[(at->hash + at->slots_tried) & at->index->mask];
        at->slots_tried++;
        if (!slot->number)
            return false;
        if (slot->hash == at->hash) {
            at->position = slot->number - 1;
            return true;
        }
    }
}
