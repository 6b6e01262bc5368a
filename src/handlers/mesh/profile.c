/* Reads a profile from the OCI configuration file. */
#include <grapnel/base/file.h>

#include "oci.h"

#include <ctype.h>

#define API_ROOT "/20220615"

/* The regions outside the commercial realm. */
static const struct {
    const char *domain, *regions;
} realms[] = {
    {"oraclegovcloud.com", " us-langley-1 us-luke-1 us-gov-ashburn-1 us-gov-chicago-1 us-gov-phoenix-1 "},
    {"oraclegovcloud.uk", " uk-gov-london-1 uk-gov-cardiff-1 "},
    {"oraclecloud.eu", " eu-madrid-2 eu-frankfurt-2 "},
    {"oraclecloud8.com", " ap-chiyoda-1 ap-ibaraki-1 "},
    {"oraclecloud9.com", " me-dcc-muscat-1 me-ibri-1 "},
    {"oraclecloud10.com", " ap-dcc-canberra-1 "},
    {"oraclecloud14.com", " eu-dcc-milan-1 eu-dcc-milan-2 eu-dcc-dublin-1 eu-dcc-dublin-2 "
                          "eu-dcc-rating-1 eu-dcc-rating-2 "},
    {"oraclecloud15.com", " ap-dcc-gazipur-1 "},
    {"oraclecloud20.com", " eu-jovanovac-1 "},
    {"oraclecloud21.com", " me-dcc-doha-1 me-alrayyan-1 "},
    {"oraclecloud23.com", " us-somerset-1 us-thames-1 "},
    {"oraclecloud24.com", " eu-dcc-zurich-1 eu-crissier-1 "},
    {"oraclecloud26.com", " me-abudhabi-3 me-alain-1 "},
    {"oraclecloud29.com", " me-abudhabi-2 me-abudhabi-4 "},
    {"oraclecloud35.com", " ap-seoul-2 ap-suwon-1 ap-chuncheon-2 "},
    {"oraclecloud42.com", " us-ashburn-2 us-newark-1 "},
    {"oraclecloud51.com", " eu-budapest-1 "},
    {"oraclecloud52.com", " sa-riodejaneiro-1 "},
};

struct gr_name gr_oci_endpoint_of(const char *region)
{
    struct gr_name word, url;
    const char *domain = "oraclecloud.com";
    gr_print(word.text, sizeof word.text, " %s ", region);
    for (size_t i = 0; i < GR_COUNT(realms); i++)
        if (strstr(realms[i].regions, word.text))
            domain = realms[i].domain;
    gr_print(url.text, sizeof url.text, "https://servicemesh.%s.oci.%s", region, domain);
    return url;
}

static struct gr_name at_home(const char *path)
{
    struct gr_name full;
    bool tilde = gr_starts_with(path, "~/");
    gr_print(full.text, sizeof full.text, "%s%s", tilde ? gr_or(getenv("HOME"), "") : "", path + tilde);
    return full;
}

struct gr_name gr_oci_config_path(const struct oci_options *options)
{
    return at_home(gr_or(options->config, "~/.oci/config"));
}

static char *lower(char *text)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

/* The console's snippet ends a line with a comment, and people quote paths. A passphrase is as written. */
static void add_setting(json_t *section, char *line)
{
    char *value = line, *key = lower(gr_trim(strsep(&value, "=")));
    bool is_passphrase = gr_is_one_of(key, "pass_phrase", "passphrase");
    for (char *c = value; !is_passphrase && *c; c++)
        if (isspace((unsigned char)*c) && (c[1] == '#' || c[1] == ';'))
            c[1] = '\0';
    value = gr_trim(value);
    size_t len = strlen(value);
    if (!is_passphrase && len >= 2 && strchr("\"'", *value) && value[len - 1] == *value) {
        value[len - 1] = '\0';
        value++;
    }
    gr_set_text(section, gr_streq(key, "region") ? lower(value) : value, is_passphrase ? "passphrase" : key);
}

json_t *gr_oci_sections_new(char *text, const char *path, gr_error *err)
{
    json_auto_t *sections = json_object();
    json_t *section = NULL;
    for (int number = 1; text; number++) {
        size_t len = strcspn(text, "\r\n");
        char *line = text;
        text = text[len] ? text + len + 1 + gr_starts_with(text + len, "\r\n") : NULL;
        line[len] = '\0';
        line = gr_trim(line);
        if (*line == '[' && strchr(line, ']')) {
            const char *name = gr_trim(strsep(&line, "]") + 1);
            gr_put_default(sections, json_object(), name);
            section = gr_edit(sections, name);
        } else if (section && strchr(line, '=') && !strchr("#;", *line)) {
            add_setting(section, line);
        } else if (*line && !strchr("#;", *line)) { /* not quoted: it may be a secret */
            gr_fail(err, GR_INVALID, "%s:%d: expected [PROFILE]%s", path, number, section ? " or key=value" : "");
            return NULL;
        }
    }
    return json_incref(sections);
}

static bool read_named_file(const json_t *profile, const char *key, const char *config, struct gr_buf *out,
                            gr_error *err)
{
    struct gr_name path = at_home(gr_get_text(profile, key));
    gr_autofree char *beside = gr_path_beside_new(config, path.text);
    return gr_read_file(gr_path_exists(beside) ? beside : path.text, out, err) || gr_wrap(err, "%s", key);
}

static bool fill_identity(json_t *identity, const json_t *profile, const struct oci_options *options,
                          const char *config,
                          gr_error *err)
{
    bool by_token = gr_get(profile, "security_token_file");
    const char *const *needed = by_token
                                    ? GR_STRINGS("key_file")
                                    : GR_STRINGS("key_file", "tenancy", "user", "fingerprint");
    for (; *needed; needed++)
        if (!gr_get(profile, *needed))
            return gr_fail(err, GR_INVALID, "%s is not set", *needed);
    if (!options->endpoint && !gr_is_dns_label(gr_get_str(profile, "region")))
        return gr_fail(err, GR_INVALID, "region must be set, to a name such as us-ashburn-1");

    gr_auto_buf key = {0}, token = {0};
    if (!read_named_file(profile, "key_file", config, &key, err) ||
        (by_token && !read_named_file(profile, "security_token_file", config, &token, err)))
        return false;
    gr_set_text(identity, key.data, "key");
    gr_set_text(identity, gr_get_str(profile, "passphrase"), "passphrase");
    gr_put(identity,
           by_token ? gr_string_format_new("ST$%s", gr_or(gr_trim(token.data), ""))
                    : gr_string_format_new("%s/%s/%s", gr_get_text(profile, "tenancy"), gr_get_text(profile, "user"),
                                           gr_get_text(profile, "fingerprint")),
           "keyId");
    struct gr_name regional = gr_oci_endpoint_of(gr_get_text(profile, "region"));
    const char *url = gr_or(options->endpoint, regional.text);
    int len = (int)strlen(url) - gr_ends_with(url, "/");
    gr_put(identity, gr_string_format_new("%.*s%s", len, url, strstr(url, API_ROOT) ? "" : API_ROOT), "endpoint");
    return true;
}

json_t *gr_oci_identity_new(const struct oci_options *options, gr_error *err)
{
    struct gr_name path = gr_oci_config_path(options);
    const char *name = gr_or(options->profile, "DEFAULT");
    gr_auto_buf text = {0};
    json_auto_t *sections = gr_read_file(path.text, &text, err) ? gr_oci_sections_new(text.data, path.text, err) : NULL;
    json_auto_t *profile = json_object(), *identity = json_object();
    if (!sections || (!gr_get(sections, name) && !gr_fail(err, GR_INVALID, "%s has no profile [%s]", path.text, name)))
        return NULL;
    /* DEFAULT fills the gaps, but its token must not turn a profile with a user into a session. */
    gr_set_fields(profile, gr_get(sections, "DEFAULT"));
    if (gr_get(sections, name, "user"))
        gr_remove(profile, "security_token_file");
    gr_set_fields(profile, gr_get(sections, name));
    if (fill_identity(identity, profile, options, path.text, err))
        return json_incref(identity);
    gr_wrap(err, "%s, profile [%s]", path.text, name);
    return NULL;
}
