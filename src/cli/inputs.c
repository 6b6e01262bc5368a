/* Finds the objects in files, and tells a broken manifest from a file that is none. */
#include <grapnel/base/file.h>
#include <grapnel/config/files.h>
#include <grapnel/json/document.h>
#include <grapnel/kube/object.h>

#include "inputs.h"
#include "output.h"

#define KYVERNO_TEST_FILE "kyverno-test.yaml"

/* One file that is being read. */
struct input {
    const char *file;
    bool is_named; /* on the command line, and so not just found in a folder */
    struct gr_buf text;
    struct places *places; /* or NULL */
};

static void free_input(struct input *input)
{
    gr_buf_free(&input->text);
}

static bool skip(const struct input *input, const char *reason)
{
    cli_print_line(stderr, "%s: note: skipped, since %s", input->file, reason);
    return true;
}

/* A file that cannot be parsed may be passed over only if it surely is not what is being looked for. */
static bool is_foreign(const struct input *input, const gr_error *err, const char *sign)
{
    if (input->is_named || err->kind == GR_INTERNAL)
        return false;
    return !memmem(gr_buf_text(&input->text), input->text.len, sign, strlen(sign));
}

static bool are_all_objects(const json_t *items)
{
    gr_each(item, items)
        if (!*gr_kind_of(item))
            return false;
    return json_array_size(items) > 0;
}

/* An object's own kind may end in List too, as AccessList does, but only an object has a name. */
static bool is_list(const json_t *document)
{
    const char *kind = gr_kind_of(document);
    if (gr_streq(kind, "List") && gr_is_in_group(gr_api_version_of(document), ""))
        return true;
    if (*kind && are_all_objects(gr_get(document, "items")))
        return true;

    bool is_named = *gr_name_of(document) || gr_get(document, "metadata", "generateName");
    return gr_ends_with(kind, "List") && !is_named && gr_get(document, "items");
}

/* The API server leaves the type out of the items of a typed list, such as a PodList. */
static void inherit_type(json_t *item, const json_t *list)
{
    if (*gr_kind_of(item) || *gr_api_version_of(item) || !gr_ends_with(gr_kind_of(list), "List"))
        return;

    int kind_len = (int)(strlen(gr_kind_of(list)) - strlen("List"));
    gr_set_text(item, gr_api_version_of(list), "apiVersion");
    gr_put(item, gr_string_format_new("%.*s", kind_len, gr_kind_of(list)), "kind");
}

void cli_places_free(struct places *places)
{
    gr_each_of(place, places->items, places->count)
        free(place->file);
    free(places->items);
}

/* where is a place as in json/document.h. */
static void add_place(const struct input *input, const json_t *where)
{
    if (!input->places)
        return;
    struct place *place = gr_append(input->places->items, input->places->count);
    if (!place)
        return;

    place->file = gr_text_copy(input->file);
    place->line = MAX(1, json_integer_value(json_array_get(where, GR_PLACE_LINE)));
}

static const json_t *get_place_of_item(const json_t *list_place, size_t index)
{
    const json_t *items_place = gr_get(json_array_get(list_place, GR_PLACE_PARTS), "items");
    const json_t *item_place = json_array_get(json_array_get(items_place, GR_PLACE_PARTS), index);
    return item_place ? item_place : list_place;
}

static bool add_object(const struct input *input, json_t *document, const json_t *where, json_t *objects, gr_error *err)
{
    if (!json_is_object(document))
        return gr_fail(err, GR_INVALID, "expected an object, not %s", gr_json_type_name(document));

    if (!is_list(document)) {
        if (!*gr_api_version_of(document) || !*gr_kind_of(document))
            return gr_fail(err, GR_INVALID, "the object has no apiVersion or kind");
        json_array_append(objects, document);
        add_place(input, where);
        return true;
    }

    const json_t *items = gr_get(document, "items");
    if (gr_is_set(items) && !json_is_array(items))
        return gr_fail(err, GR_INVALID, "items must be a list, not %s", gr_json_type_name(items));
    gr_each(item, items) {
        inherit_type(item, document);
        if (!add_object(input, item, get_place_of_item(where, gr_index(item)), objects, err))
            return gr_wrap(err, "item %zu", gr_index(item) + 1);
    }
    return true;
}

/* A chart's Chart.yaml has an apiVersion and its values may have a kind, but neither has two of these. */
static bool has_likely_object(const json_t *documents)
{
    gr_each(document, documents) {
        const json_t *candidate = json_is_array(document) ? json_array_get(document, 0) : document;
        int signs = 0;
        gr_each_text(key, "apiVersion", "kind", "metadata", "items")
            if (gr_get(candidate, *key))
                signs++;
        if (signs >= 2)
            return true;
    }
    return false;
}

/* Some documents have an object's form, but are never sent to a cluster. NULL for any other. */
static const char *get_reason_to_skip(const json_t *document)
{
    const char *api_version = gr_api_version_of(document);
    if (gr_is_in_group(api_version, "kustomize.config.k8s.io") ||
        (!*api_version && gr_streq(gr_kind_of(document), "Kustomization")))
        return "it is for kustomize; try the output of `kubectl kustomize`";
    if (gr_is_in_group(api_version, "grapnel"))
        return "it is grapnel's own, and no manifest";
    return NULL;
}

static bool add_objects(const struct input *input, const json_t *documents, const json_t *lines, const json_t *places,
                        json_t *objects, gr_error *err)
{
    gr_each(document, documents) {
        if (json_is_null(document))
            continue;

        long long line = json_integer_value(json_array_get(lines, gr_index(document)));
        const char *reason = get_reason_to_skip(document);
        if (reason)
            cli_print_line(stderr, "%s:%lld: note: skipped, since %s", input->file, line, reason);
        else if (!add_object(input, document, json_array_get(places, gr_index(document)), objects, err))
            return gr_wrap(err, "%s:%lld", input->file, line);
    }
    return true;
}

static bool read_manifest(struct input *input, json_t *objects, gr_error *err)
{
    if (!gr_read_file(input->file, &input->text, err))
        return false;

    const char *text = gr_buf_text(&input->text);
    json_auto_t *lines = json_array();
    json_auto_t *places = NULL;
    struct gr_document_options options = {
        .name = input->file,
        .is_lenient = true,
        .counts_each = true,
        .lines = lines,
        .places = input->places ? &places : NULL,
    };
    json_auto_t *documents = gr_documents_read_new(text, input->text.len, options, err);
    if (!documents) {
        if (is_foreign(input, err, "apiVersion"))
            return skip(input, "it is no manifest");
        if (err->kind == GR_INVALID && strstr(text, "{{"))
            return gr_fail(err, GR_INVALID, "%s; if this is a chart's template, try the output of `helm template`",
                           err->text);
        return false;
    }

    if (!input->is_named && json_array_size(documents) && !has_likely_object(documents))
        return skip(input, "it is no manifest");
    return add_objects(input, documents, lines, places, objects, err);
}

static void note_is_hidden(const char *path)
{
    cli_print_line(stderr, "%s: note: it is hidden, so it is read only if you name it", path);
}

static void note_hidden(const char *path)
{
    json_auto_t *hidden = gr_config_hidden_new(path);
    gr_each(entry, hidden)
        note_is_hidden(json_string_value(entry));
}

bool cli_read_manifests(const char *const paths[], json_t *objects, gr_error *err)
{
    return cli_read_placed_manifests(paths, objects, NULL, err);
}

bool cli_read_placed_manifests(const char *const paths[], json_t *objects, struct places *places, gr_error *err)
{
    for (const char *const *path = paths; *path; path++) {
        json_auto_t *files = gr_config_files_new(*path, GR_RECURSIVE, err);
        if (!files)
            return false;

        note_hidden(*path);
        size_t count_before = json_array_size(objects);
        gr_each(file, files) {
            gr_cleanup(free_input) struct input input = {
                .file = json_string_value(file),
                .is_named = !gr_is_folder(*path),
                .places = places,
            };
            if (!read_manifest(&input, objects, err))
                return false;
            if (gr_memory_failed())
                return gr_fail_memory(err);
        }
        if (json_array_size(objects) == count_before)
            cli_print_line(stderr, "%s: note: no object is here", *path);
    }
    return true;
}

bool cli_is_kyverno_test_file(const char *file)
{
    return gr_streq(file, KYVERNO_TEST_FILE) || gr_ends_with(file, "/" KYVERNO_TEST_FILE);
}

static bool read_test_file(struct input *input, json_t *documents, gr_error *err)
{
    if (!gr_read_file(input->file, &input->text, err))
        return false;
    if (gr_config_add_documents(documents, input->file, gr_buf_text(&input->text), input->text.len, err))
        return true;

    if (cli_is_kyverno_test_file(input->file))
        return false;
    gr_each_text(sign, "grapnel/v", KYVERNO_TEST_GROUP "/v", GATOR_SUITE_GROUP "/v")
        if (!is_foreign(input, err, *sign))
            return false;
    return skip(input, "it cannot be parsed, and has no document of grapnel's");
}

/* Returns how many files it read. */
static size_t read_test_files(const char *path, bool only_kyverno_tests, json_t *documents, struct gr_report *report)
{
    gr_error err;
    json_auto_t *files = gr_config_files_new(path, GR_RECURSIVE, &err);
    if (!files)
        gr_report_error(report, &err);

    size_t count = 0;
    gr_each(file, files) {
        gr_cleanup(free_input) struct input input = {.file = json_string_value(file), .is_named = !gr_is_folder(path)};
        if (only_kyverno_tests && !cli_is_kyverno_test_file(input.file))
            continue;

        count++;
        if (!read_test_file(&input, documents, &err))
            gr_report_error(report, &err);
    }
    return count;
}

/* Kyverno's library has two hidden folders beside each of its policies, so the ones for chainsaw share a note. */
static void read_hidden_tests(const char *path, json_t *documents, struct gr_report *report)
{
    size_t chainsaw_folders = 0;
    json_auto_t *hidden = gr_config_hidden_new(path);
    gr_each(entry, hidden) {
        const char *name = json_string_value(entry);
        if (gr_ends_with(name, "/.chainsaw-test"))
            chainsaw_folders++;
        else if (!gr_ends_with(name, "/.kyverno-test") || !read_test_files(name, true, documents, report))
            note_is_hidden(name);
    }
    if (chainsaw_folders)
        cli_print_line(stderr, "%s: note: skipped %zu .chainsaw-test folder%s, since those tests need a cluster", path,
                       chainsaw_folders, cli_plural(chainsaw_folders));
}

json_t *cli_test_documents_new(const char *const paths[], struct gr_report *report)
{
    json_t *documents = json_array();
    for (const char *const *path = paths; *path; path++) {
        read_test_files(*path, false, documents, report);
        read_hidden_tests(*path, documents, report);
    }
    return documents;
}
