/* Holds the GnuTLS credentials that new connections get. */
#include <grapnel/base/metrics.h>
#include <grapnel/base/thread.h>
#include <grapnel/tls/libgnutls.h>
#include <grapnel/tls/serving.h>

static struct gr_metric expiry = {
    .name = "grapnel_certificate_expiry_timestamp_seconds",
    .help = "When the serving certificate expires.",
    .type = GR_GAUGE,
};

struct gr_serving {
    pthread_mutex_t lock;
    struct gr_credentials *current;
    atomic_uint generation;
};

struct gr_serving *gr_serving_new(void)
{
    struct gr_serving *serving = gr_new(struct gr_serving);
    if (serving)
        pthread_mutex_init(&serving->lock, NULL);
    return serving;
}

void gr_serving_free(struct gr_serving *serving)
{
    if (serving)
        gr_credentials_release(serving->current);
    free(serving);
}

void gr_credentials_release(struct gr_credentials *credentials)
{
    if (!credentials || atomic_fetch_sub(&credentials->references, 1) > 1)
        return;

    if (credentials->gnutls)
        libgnutls()->gnutls_certificate_free_credentials(credentials->gnutls);
    free(credentials);
}

static gnutls_datum_t datum(const struct gr_buf *text)
{
    return (gnutls_datum_t){(unsigned char *)gr_buf_text(text), (unsigned)text->len};
}

static bool load_credentials(struct gr_credentials *credentials, const struct gr_key_pair *pair,
                             const struct gr_buf *client_ca, gr_error *err)
{
    gnutls_datum_t certificate = datum(&pair->certificate);
    gnutls_datum_t key = datum(&pair->key);
    int result = libgnutls()->gnutls_certificate_allocate_credentials(&credentials->gnutls);
    if (result >= 0)
        result = libgnutls()->gnutls_certificate_set_x509_key_mem(credentials->gnutls, &certificate, &key,
                                                                  GNUTLS_X509_FMT_PEM);
    if (result < 0)
        return gr_fail(err, GR_INVALID, "%s", libgnutls()->gnutls_strerror(result));
    if (!client_ca)
        return true;

    gnutls_datum_t trusted = datum(client_ca);
    if (libgnutls()->gnutls_certificate_set_x509_trust_mem(credentials->gnutls, &trusted, GNUTLS_X509_FMT_PEM) <= 0)
        return gr_fail(err, GR_INVALID, "the client CA file holds no PEM certificate");
    credentials->trusts_clients = true;
    return true;
}

bool gr_serving_install(struct gr_serving *serving, const struct gr_key_pair *pair,
                        const struct gr_buf *client_ca, gr_error *err)
{
    struct gr_validity validity;
    if (!gr_pki_check(pair, &validity, err))
        return false;
    if (validity.not_after <= time(NULL))
        return gr_fail(err, GR_INVALID, "the certificate has expired");

    struct gr_credentials *fresh = gr_new(struct gr_credentials);
    if (!fresh)
        return gr_fail_memory(err);
    fresh->references = 1;
    if (!load_credentials(fresh, pair, client_ca, err)) {
        gr_credentials_release(fresh);
        return false;
    }

    gr_series_set(gr_get_series(&expiry, NULL), validity.not_after);
    gr_hold(&serving->lock);
    gr_credentials_release(serving->current);
    serving->current = fresh;
    serving->generation++;
    return true;
}

struct gr_credentials *gr_serving_credentials_new(struct gr_serving *serving)
{
    gr_hold(&serving->lock);
    if (serving->current)
        serving->current->references++;
    return serving->current;
}

unsigned gr_serving_generation(const struct gr_serving *serving)
{
    return serving->generation;
}
