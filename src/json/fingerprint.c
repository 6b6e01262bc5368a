/* Hashes a value, or the parts of it that a projection names. */
#include <grapnel/base/hash.h>
#include <grapnel/json/fingerprint.h>

/* 1.0 counts as 1. */
static uint64_t of_number(const json_t *number)
{
    if (json_is_integer(number))
        return gr_mix(gr_mix_begin(JSON_INTEGER), (uint64_t)json_integer_value(number));

    double real = json_real_value(number);
    if (real >= -0x1p63 && real < 0x1p63 && (double)(json_int_t)real == real)
        return gr_mix(gr_mix_begin(JSON_INTEGER), (uint64_t)(json_int_t)real);
    return gr_mix_double(gr_mix_begin(JSON_REAL), real);
}

/* The fields are summed, so that their order does not count. */
static uint64_t of_all_fields(const json_t *object)
{
    uint64_t sum = 0;
    gr_each_field(field, object)
        sum += gr_mix_text(gr_json_fingerprint(field.value, NULL), field.key, field.key_len);
    return sum;
}

static uint64_t of_listed_fields(const json_t *object, const struct gr_projection *projection)
{
    uint64_t hash = 0;
    for (const struct gr_projection *field = projection->fields; field; field = field->sibling)
        hash = gr_mix(hash, gr_json_fingerprint(json_object_getn(object, field->key, field->key_len), field));
    return hash;
}

uint64_t gr_json_fingerprint(const json_t *value, const struct gr_projection *projection)
{
    if (!value)
        return ~gr_mix_begin(JSON_NULL);
    if (json_is_number(value))
        return of_number(value);
    if (projection && projection->whole)
        projection = NULL;

    uint64_t hash = gr_mix_begin(json_typeof(value));
    if (json_is_string(value))
        return gr_mix_text(hash, json_string_value(value), json_string_length(value));
    if (json_is_object(value) && projection && !projection->items)
        return gr_mix(hash, of_listed_fields(value, projection));
    if (json_is_object(value))
        return gr_mix(hash, of_all_fields(value));

    const struct gr_projection *items = projection ? projection->items : NULL;
    gr_each(item, value)
        hash = gr_mix(hash, gr_json_fingerprint(item, items));
    return hash;
}
