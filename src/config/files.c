/* Finds the configuration's files, reads their documents, and notices when they change. */
#include <grapnel/base/file.h>
#include <grapnel/config/files.h>
#include <grapnel/json/document.h>

#include <dirent.h>
#include <strings.h>

static bool is_configuration_name(const char *name)
{
    if (*name == '.') /* an editor's leftovers, and the ..data folders of a mounted ConfigMap */
        return false;

    const char *ending = gr_or(strrchr(name, '.'), "");
    gr_each_text(known, ".yaml", ".yml", ".json")
        if (strcasecmp(ending, *known) == 0)
            return true;
    return false;
}

static int is_configuration(const struct dirent *entry)
{
    return is_configuration_name(entry->d_name);
}

json_t *gr_config_files_new(const char *path, gr_error *err)
{
    if (!gr_is_folder(path))
        return gr_or_no_memory(gr_strings_new(GR_STRINGS(path)), err);
    struct dirent **entries;
    int count = scandir(path, &entries, is_configuration, alphasort);
    if (count < 0) {
        gr_fail_errno(err, GR_INVALID, path);
        return NULL;
    }
    json_t *files = json_array();
    for (int i = 0; i < count; i++) {
        const char *slash = gr_ends_with(path, "/") ? "" : "/";
        json_array_append_new(files, gr_string_format_new("%s%s%s", path, slash, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return files;
}

static bool add_documents(json_t *file, const char *text, size_t len, json_t *documents, gr_error *err)
{
    json_auto_t *places = NULL;
    struct gr_document_options options = {
        .name = json_string_value(file),
        .refuse_duplicates = true,
        .places = &places,
    };
    json_auto_t *values = gr_documents_read_new(text, len, options, err);
    if (!values)
        return false;

    gr_each(value, values) {
        if (json_is_null(value))
            continue;
        json_t *place = json_array_get(places, gr_index(value));
        json_array_append_new(documents, json_pack("{s:O, s:O, s:O}", "file", file, "value", value, "place", place));
    }
    return true;
}

static bool read_documents(json_t *file, json_t *documents, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!gr_read_file(json_string_value(file), &text, err))
        return false;
    return add_documents(file, gr_buf_text(&text), text.len, documents, err);
}

json_t *gr_config_parse_new(const json_t *texts, struct gr_report *report)
{
    json_t *documents = json_array();
    gr_each_field(entry, texts) {
        json_auto_t *file = gr_string_new(entry.key);
        if (!file || !is_configuration_name(entry.key))
            continue;

        const char *text = gr_or(json_string_value(entry.value), "");
        if (gr_starts_with(text, GR_BYTE_ORDER_MARK))
            text += strlen(GR_BYTE_ORDER_MARK);
        gr_error err;
        if (!add_documents(file, text, strlen(text), documents, &err))
            gr_report_error(report, &err);
    }
    return documents;
}

json_t *gr_config_read_new(const char *const paths[], struct gr_report *report)
{
    json_t *documents = json_array();
    gr_error err;
    for (; *paths; paths++) {
        json_auto_t *files = gr_config_files_new(*paths, &err);
        if (!files)
            gr_report_error(report, &err);
        gr_each(file, files)
            if (!read_documents(file, documents, &err))
                gr_report_error(report, &err);
    }
    return documents;
}

struct gr_node gr_config_node(const json_t *document, struct gr_report *report)
{
    return gr_node_root(gr_get(document, "value"), gr_get(document, "place"), gr_get_text(document, "file"), report);
}

uint64_t gr_config_stamp(const char *const paths[])
{
    uint64_t stamp = 0;
    for (; *paths; paths++) {
        gr_error ignored;
        json_auto_t *files = gr_config_files_new(*paths, &ignored);
        gr_each(file, files)
            stamp = stamp * 31 + gr_file_stamp(json_string_value(file));
    }
    return stamp;
}

bool gr_file_poll_is_due(struct gr_file_poll *poll, uint64_t stamp)
{
    bool due = stamp == poll->seen && stamp != poll->loaded;
    poll->seen = stamp;
    if (due)
        poll->loaded = stamp;
    return due;
}
