#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/tls/authority.h>

#define CA_LIFE_S (3650 * GR_DAY_S)
bool gr_authority_issue(int64_t life_s, struct gr_key_pair *out, gr_error *err)
{
    return gr_pki_issue(&(struct gr_certificate_request){GR_USE_CA, "grapnel CA", .life_s = life_s}, NULL, out, err);
}

bool gr_key_pair_read(const char *folder, const char *name, struct gr_key_pair *out, gr_error *err)
{
    gr_autofree char *certificate = gr_format_new("%s/%s.crt", folder, name);
    gr_autofree char *key = gr_format_new("%s/%s.key", folder, name);
    return gr_read_file(certificate, &out->certificate, err) && gr_read_file(key, &out->key, err);
}

static bool write_pair(const char *folder, const char *name, const struct gr_key_pair *pair, gr_error *err)
{
    gr_autofree char *certificate = gr_format_new("%s/%s.crt", folder, name);
    gr_autofree char *key = gr_format_new("%s/%s.key", folder, name);
    return gr_make_folders(folder, err) && gr_write_file(key, pair->key.data, 0600, err) &&
           gr_write_file(certificate, pair->certificate.data, 0644, err);
}

/* A CA that is there but unusable is someone's to mend: replacing it would cut off all who trust it. */
static bool read_authority(const char *folder, struct gr_key_pair *ca, gr_error *err)
{
    gr_autofree char *key = gr_format_new("%s/ca.key", folder);
    if (gr_key_pair_read(folder, "ca", ca, err) && gr_pki_check(ca, NULL, err))
        return true;
    if (err->kind == GR_NOT_FOUND && !ca->certificate.len && !gr_path_exists(key))
        return true;
    return gr_fail(err, GR_INVALID, "the CA in %s is unusable (%s); restore it, or remove ca.crt and ca.key "
                                    "to make a new one",
                   folder, err->text);
}

bool gr_authority_ensure_folder(const char *folder, const char *const hosts[], int64_t life_s,
                                struct gr_buf *report, gr_error *err)
{
    gr_auto_key_pair ca = {0}, serving = {0};
    if (!read_authority(folder, &ca, err))
        return false;
    bool new_ca = !gr_pki_is_current(&ca, NULL, NULL, GR_RENEW_WITH);
    if (new_ca) {
        gr_autofree char *trusted = gr_buf_finish_new(&ca.certificate);
        if (!gr_authority_issue(CA_LIFE_S, &ca, err))
            return false;
        gr_pki_add_unexpired(&ca.certificate, trusted);
    }
    bool new_serving = !gr_key_pair_read(folder, "tls", &serving, err) ||
                       !gr_pki_is_current(&serving, &ca, hosts, GR_RENEW_WITH);
    struct gr_certificate_request request = {GR_USE_SERVER, hosts[0], .hosts = hosts, .life_s = life_s};
    if ((new_serving && !gr_pki_issue(&request, &ca, &serving, err)) ||
        (new_ca && !write_pair(folder, "ca", &ca, err)) || (new_serving && !write_pair(folder, "tls", &serving, err)))
        return false;

    struct gr_validity validity;
    if (!gr_pki_check(&serving, &validity, err))
        return false;
    gr_buf_printf(report, "%s/ca.crt: %s\n", folder, new_ca ? "made; register it as the caBundle" : "kept");
    gr_buf_printf(report, "%s/tls.crt: %s, valid until %s\n", folder, new_serving ? "made" : "kept",
                  gr_format_time(validity.not_after).text);
    return true;
}
