/* A Secret's values are base64 on the wire. */
#include <grapnel/base/encoding.h>
#include <grapnel/kube/secret.h>

void gr_secret_read(const json_t *secret, const char *key, struct gr_buf *out)
{
    gr_buf_free(out);
    gr_buf_add_unbase64(out, gr_get_str(secret, "data", key));
}

void gr_secret_set(json_t *secret, const char *key, const char *text)
{
    gr_auto_buf encoded = {0};
    gr_buf_add_base64(&encoded, text, strlen(gr_or(text, "")));
    gr_set_text(secret, encoded.data, "data", key);
}

void gr_secret_set_string(json_t *secret, const char *key, const json_t *string)
{
    gr_auto_buf encoded = {0};
    if (json_is_string(string))
        gr_buf_add_base64(&encoded, json_string_value(string), json_string_length(string));
    gr_put(secret, gr_string_new(gr_buf_text(&encoded)), "data", key);
}

void gr_secret_get_pair(const json_t *secret, const char *name, struct gr_key_pair *out)
{
    char key[64];
    gr_secret_read(secret, gr_print(key, sizeof key, "%s.crt", name), &out->certificate);
    gr_secret_read(secret, gr_print(key, sizeof key, "%s.key", name), &out->key);
}

void gr_secret_set_pair(json_t *secret, const char *name, const struct gr_key_pair *pair)
{
    char key[64];
    gr_secret_set(secret, gr_print(key, sizeof key, "%s.crt", name), pair->certificate.data);
    gr_secret_set(secret, gr_print(key, sizeof key, "%s.key", name), pair->key.data);
}
