/* Reads a profile from the OCI configuration file. */
#include <grapnel/base/file.h>

#include "oci.h"

#include <ctype.h>

#define API_ROOT "/20220615"

/* The regions outside the commercial realm. */
static const struct {
    const char *domain;
    const char *regions;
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
    struct gr_name word;
    gr_print(word.text, sizeof word.text, " %s ", region);
    const char *domain = "oraclecloud.com";
    gr_each_of(realm, realms, GR_COUNT(realms))
        if (strstr(realm->regions, word.text))
            domain = realm->domain;

    struct gr_name url;
    gr_print(url.text, sizeof url.text, "https://servicemesh.%s.oci.%s", region, domain);
    return url;
}

static struct gr_name expand_home(const char *path)
{
    struct gr_name full;
    if (gr_starts_with(path, "~/"))
        gr_print(full.text, sizeof full.text, "%s%s", gr_or(getenv("HOME"), ""), path + 1);
    else
        gr_print(full.text, sizeof full.text, "%s", path);
    return full;
}

struct gr_name gr_oci_config_path(const struct oci_options *options)
{
    return expand_home(gr_or(options->config, "~/.oci/config"));
}

static char *lower(char *text)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

static bool starts_comment(char c)
{
    return c == '#' || c == ';';
}

/* The snippet that OCI's console gives ends a line with a comment. */
static void cut_comment(char *value)
{
    for (char *c = value; *c; c++) {
        if (isspace((unsigned char)*c) && starts_comment(c[1])) {
            *c = '\0';
            return;
        }
    }
}

/* People quote paths. */
static char *unquote(char *value)
{
    size_t len = strlen(value);
    if (len < 2 || (*value != '"' && *value != '\'') || value[len - 1] != *value)
        return value;
    value[len - 1] = '\0';
    return value + 1;
}

/* line has an = in it. */
static void add_setting(json_t *section, char *line)
{
    char *value = line;
    const char *key = lower(gr_trim(strsep(&value, "=")));

    /* A passphrase may hold any character, so it is taken as it is written. */
    if (gr_is_one_of(key, "pass_phrase", "passphrase")) {
        gr_set_text(section, gr_trim(value), "passphrase");
        return;
    }

    cut_comment(value);
    value = unquote(gr_trim(value));
    if (gr_streq(key, "region"))
        lower(value);
    gr_set_text(section, value, key);
}

/* Ends the line that *text starts with, and moves past it. *text becomes NULL after the last. */
static char *take_line(char **text)
{
    char *line = *text;
    char *end = line + strcspn(line, "\r\n");
    if (gr_starts_with(end, "\r\n"))
        *text = end + 2;
    else if (*end)
        *text = end + 1;
    else
        *text = NULL;

    *end = '\0';
    return gr_trim(line);
}

json_t *gr_oci_sections_new(char *text, const char *path, gr_error *err)
{
    json_auto_t *sections = json_object();
    json_t *section = NULL;
    for (int number = 1; text; number++) {
        char *line = take_line(&text);
        if (!*line || starts_comment(*line))
            continue;

        if (*line == '[' && strchr(line, ']')) {
            const char *name = gr_trim(strsep(&line, "]") + 1);
            gr_put_default(sections, json_object(), name);
            section = gr_edit(sections, name);
        } else if (section && strchr(line, '=')) {
            add_setting(section, line);
        } else {
            /* The line is not quoted, since it may be a secret. */
            gr_fail(err, GR_INVALID, "%s:%d: expected [PROFILE]%s", path, number, section ? " or key=value" : "");
            return NULL;
        }
    }
    return gr_steal(sections);
}

/* A relative path is tried beside the configuration first, and then in the working directory. */
static bool read_named_file(const json_t *profile, const char *key, const char *config, struct gr_buf *out,
                            gr_error *err)
{
    struct gr_name path = expand_home(gr_get_text(profile, key));
    gr_autofree char *beside = gr_path_beside_new(config, path.text);
    if (!gr_read_file(gr_path_exists(beside) ? beside : path.text, out, err))
        return gr_wrap(err, "%s", key);
    return true;
}

static bool uses_session_token(const json_t *profile)
{
    return gr_get(profile, "security_token_file") != NULL;
}

static bool check_profile(const json_t *profile, const struct oci_options *options, gr_error *err)
{
    if (!gr_get(profile, "key_file"))
        return gr_fail(err, GR_INVALID, "key_file is not set");
    gr_each_text(key, "tenancy", "user", "fingerprint")
        if (!uses_session_token(profile) && !gr_get(profile, *key))
            return gr_fail(err, GR_INVALID, "%s is not set", *key);

    if (!options->endpoint && !gr_is_dns_label(gr_get_str(profile, "region")))
        return gr_fail(err, GR_INVALID, "region must be set, to a name such as us-ashburn-1");
    return true;
}

static bool add_key_id(struct gr_buf *key_id, const json_t *profile, const char *config, gr_error *err)
{
    if (!uses_session_token(profile)) {
        gr_buf_printf(key_id, "%s/%s/%s", gr_get_text(profile, "tenancy"), gr_get_text(profile, "user"),
                      gr_get_text(profile, "fingerprint"));
        return true;
    }

    gr_auto_buf token = {0};
    if (!read_named_file(profile, "security_token_file", config, &token, err))
        return false;
    gr_buf_printf(key_id, "ST$%s", gr_or(gr_trim(token.data), ""));
    return true;
}

static void add_endpoint(struct gr_buf *endpoint, const json_t *profile, const struct oci_options *options)
{
    struct gr_name regional = gr_oci_endpoint_of(gr_get_text(profile, "region"));
    gr_buf_add_text(endpoint, gr_or(options->endpoint, regional.text));
    if (gr_ends_with(endpoint->data, "/"))
        gr_buf_truncate(endpoint, endpoint->len - 1);
    if (!strstr(gr_buf_text(endpoint), API_ROOT))
        gr_buf_add_text(endpoint, API_ROOT);
}

static bool fill_identity(struct oci_identity *identity, const json_t *profile, const struct oci_options *options,
                          const char *config, gr_error *err)
{
    if (!check_profile(profile, options, err) || !read_named_file(profile, "key_file", config, &identity->key, err))
        return false;
    if (!add_key_id(&identity->key_id, profile, config, err))
        return false;

    gr_buf_add_text(&identity->passphrase, gr_get_str(profile, "passphrase"));
    add_endpoint(&identity->endpoint, profile, options);
    return true;
}

/* DEFAULT fills the gaps, but its token must not turn a profile that has a user into a session. */
static json_t *merged_profile_new(const json_t *sections, const char *name)
{
    json_t *profile = json_object();
    gr_set_fields(profile, gr_get(sections, "DEFAULT"));
    if (gr_get(sections, name, "user"))
        gr_remove(profile, "security_token_file");
    gr_set_fields(profile, gr_get(sections, name));
    return profile;
}

void gr_oci_identity_free(struct oci_identity *identity)
{
    gr_buf_free(&identity->key_id);
    gr_buf_free(&identity->key);
    gr_buf_free(&identity->passphrase);
    gr_buf_free(&identity->endpoint);
}

bool gr_oci_read_identity(const struct oci_options *options, struct oci_identity *identity, gr_error *err)
{
    struct gr_name path = gr_oci_config_path(options);
    gr_auto_buf text = {0};
    if (!gr_read_file(path.text, &text, err))
        return false;
    json_auto_t *sections = gr_oci_sections_new(text.data, path.text, err);
    if (!sections)
        return false;

    const char *name = gr_or(options->profile, "DEFAULT");
    if (!gr_get(sections, name))
        return gr_fail(err, GR_INVALID, "%s has no profile [%s]", path.text, name);

    json_auto_t *profile = merged_profile_new(sections, name);
    if (!fill_identity(identity, profile, options, path.text, err))
        return gr_wrap(err, "%s, profile [%s]", path.text, name);
    return true;
}
