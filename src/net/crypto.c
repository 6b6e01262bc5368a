/* Random text, signatures and hashes, from OpenSSL. */
#include <grapnel/base/encoding.h>
#include <grapnel/net/libcrypto.h>
#include <grapnel/net/pki.h>

enum {
    MAX_SIGNATURE = 2048 /* bytes, which is enough for a key of 16,384 bits */
};

bool gr_random_text(char *out, size_t size, const char *alphabet, gr_error *err)
{
    for (size_t i = 0; i + 1 < size; i++) {
        uint32_t draw;
        if (libcrypto()->RAND_bytes((unsigned char *)&draw, sizeof draw) != 1)
            return gr_fail(err, GR_INTERNAL, "no random numbers are available");
        out[i] = alphabet[draw % strlen(alphabet)];
    }
    out[size - 1] = '\0';
    return true;
}

static EVP_PKEY *private_key_new(const char *pem, const char *passphrase)
{
    BIO *bio = libcrypto()->BIO_new_mem_buf(pem, -1);
    if (!bio)
        return NULL;
    EVP_PKEY *key = libcrypto()->PEM_read_bio_PrivateKey(bio, NULL, NULL, (void *)gr_or(passphrase, ""));
    libcrypto()->BIO_free(bio);
    return key;
}

static void free_key(EVP_PKEY **key)
{
    libcrypto()->EVP_PKEY_free(*key);
    libcrypto()->ERR_clear_error(); /* a stale entry would confuse this thread's next TLS call */
}

static void free_context(EVP_MD_CTX **context)
{
    libcrypto()->EVP_MD_CTX_free(*context);
}

bool gr_pki_sign(const char *key, const char *passphrase, const struct gr_buf *text, struct gr_buf *out, gr_error *err)
{
    gr_cleanup(free_key) EVP_PKEY *parsed = private_key_new(key, passphrase);
    if (!parsed || !libcrypto()->EVP_PKEY_is_a(parsed, "RSA"))
        return gr_fail(err, GR_INVALID, "not an RSA private key in PEM, or its passphrase is wrong");

    gr_cleanup(free_context) EVP_MD_CTX *context = libcrypto()->EVP_MD_CTX_new();
    unsigned char signature[MAX_SIGNATURE];
    size_t len = sizeof signature;
    if (!context || libcrypto()->EVP_DigestSignInit(context, NULL, libcrypto()->EVP_sha256(), NULL, parsed) != 1 ||
        libcrypto()->EVP_DigestSign(context, signature, &len, (const unsigned char *)gr_buf_text(text), text->len) != 1)
        return gr_fail(err, GR_INTERNAL, "cannot sign with that key");

    gr_buf_add_base64(out, signature, len);
    return true;
}

void gr_buf_add_sha256(struct gr_buf *buf, const void *data, size_t len)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (libcrypto()->SHA256(data, len, digest))
        gr_buf_add_base64(buf, digest, sizeof digest);
    else
        buf->failed = true;
}

void gr_buf_add_sha256_hex(struct gr_buf *buf, const void *data, size_t len)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!libcrypto()->SHA256(data, len, digest)) {
        buf->failed = true;
        return;
    }
    for (size_t i = 0; i < sizeof digest; i++)
        gr_buf_printf(buf, "%02x", digest[i]);
}
