/* What `grapnel certs` does with a folder. */
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/tls/authority.h>

#define CA_LIFE_S (3650 * GR_DAY_S)

bool gr_authority_issue(int64_t life_s, struct gr_key_pair *out, gr_error *err)
{
    struct gr_certificate_request request = {.use = GR_USE_CA, .common_name = "grapnel CA", .life_s = life_s};
    return gr_pki_issue(&request, NULL, out, err);
}

bool gr_authority_issue_serving(const struct gr_key_pair *ca, const char *const hosts[], int64_t life_s,
                                struct gr_key_pair *out, gr_error *err)
{
    struct gr_certificate_request request = {
        .use = GR_USE_SERVER,
        .common_name = hosts[0],
        .hosts = hosts,
        .life_s = life_s,
    };
    return gr_pki_issue(&request, ca, out, err);
}

bool gr_key_pair_read(const char *folder, const char *name, struct gr_key_pair *out, gr_error *err)
{
    gr_autofree char *certificate_path = gr_format_new("%s/%s.crt", folder, name);
    gr_autofree char *key_path = gr_format_new("%s/%s.key", folder, name);
    if (!gr_read_file(certificate_path, &out->certificate, err))
        return false;
    return gr_read_file(key_path, &out->key, err);
}

static bool write_pair(const char *folder, const char *name, const struct gr_key_pair *pair, gr_error *err)
{
    gr_autofree char *certificate_path = gr_format_new("%s/%s.crt", folder, name);
    gr_autofree char *key_path = gr_format_new("%s/%s.key", folder, name);
    if (!gr_make_folders(folder, err) || !gr_write_file(key_path, pair->key.data, 0600, err))
        return false;
    return gr_write_file(certificate_path, pair->certificate.data, 0644, err);
}

/* Leaves ca empty if the folder has none. A CA that is there but unusable is someone's to mend, because replacing
 * it would cut off all who trust it. */
static bool read_authority(const char *folder, struct gr_key_pair *ca, gr_error *err)
{
    if (gr_key_pair_read(folder, "ca", ca, err) && gr_pki_check(ca, NULL, err))
        return true;

    gr_autofree char *key_path = gr_format_new("%s/ca.key", folder);
    bool lacks_both_files = err->kind == GR_NOT_FOUND && ca->certificate.len == 0 && !gr_path_exists(key_path);
    if (lacks_both_files)
        return true;
    return gr_fail(err, GR_INVALID,
                   "the CA in %s is unusable (%s); restore it, or remove ca.crt and ca.key to make a new one",
                   folder, err->text);
}

/* The old CAs stay in the bundle, behind the new one, until they expire. */
static bool replace_authority(struct gr_key_pair *ca, gr_error *err)
{
    gr_autofree char *old_bundle = gr_buf_finish_new(&ca->certificate);
    if (!gr_authority_issue(CA_LIFE_S, ca, err))
        return false;
    gr_pki_add_unexpired(&ca->certificate, old_bundle);
    return true;
}

bool gr_authority_ensure_folder(const char *folder, const char *const hosts[], int64_t life_s,
                                struct gr_buf *report, gr_error *err)
{
    gr_auto_key_pair ca = {0};
    if (!read_authority(folder, &ca, err))
        return false;
    bool keeps_ca = gr_pki_is_current(&ca, NULL, NULL, GR_RENEW_WITH);
    if (!keeps_ca && !replace_authority(&ca, err))
        return false;

    gr_auto_key_pair serving = {0};
    bool has_serving = gr_key_pair_read(folder, "tls", &serving, err);
    bool keeps_serving = has_serving && gr_pki_is_current(&serving, &ca, hosts, GR_RENEW_WITH);
    if (!keeps_serving && !gr_authority_issue_serving(&ca, hosts, life_s, &serving, err))
        return false;

    /* Nothing is written until both are made, so a mistaken host leaves the folder as it was. */
    if (!keeps_ca && !write_pair(folder, "ca", &ca, err))
        return false;
    if (!keeps_serving && !write_pair(folder, "tls", &serving, err))
        return false;

    struct gr_validity validity;
    if (!gr_pki_check(&serving, &validity, err))
        return false;
    gr_buf_printf(report, "%s/ca.crt: %s\n", folder, keeps_ca ? "kept" : "made; register it as the caBundle");
    gr_buf_printf(report, "%s/tls.crt: %s, valid until %s\n", folder, keeps_serving ? "kept" : "made",
                  gr_format_time(validity.not_after).text);
    return true;
}
