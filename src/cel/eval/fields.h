/* Finds a field of a JSON object, through the run's table of those found so far if it has one (see cel/cel.h). */
#pragma once

#include <grapnel/base/hash.h>

#include "value.h"

/* A name is known by this alone. Only a policy's author chooses names, and cannot know the hash's seed. */
static inline uint64_t gr_cel_hash_field_name(value name)
{
    return gr_mix_text(gr_mix_begin(CEL_STRING), name.text, name.len);
}

/* NULL if the object has no such field. */
static inline const json_t *gr_cel_find_named_field(struct gr_cel_run *run, const json_t *object, const value *name,
                                                    uint64_t name_hash)
{
    if (!run->field_cache)
        return gr_cel_find_field(run, object, name->text, name->len);

    size_t place = (name_hash ^ (uintptr_t)object / 16) % GR_COUNT(run->field_cache->fields);
    struct gr_cel_cached_field *cached = &run->field_cache->fields[place];
    if (cached->object != object || cached->name_hash != name_hash) {
        *cached = (struct gr_cel_cached_field){
            .object = object,
            .name_hash = name_hash,
            .value = json_object_getn(object, name->text, name->len),
        };
    }
    gr_cel_charge(run, name->len / BYTES_PER_COST_OF_KEY);
    return cached->value;
}
