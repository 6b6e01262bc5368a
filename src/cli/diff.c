/* A line diff for people to read. It is greedy, so it may not be the shortest, but it is always right. */
#include <grapnel/json/document.h>

#include "excerpt.h"
#include "output.h"

#include <unistd.h>

#define GREEN "\033[32m"
#define RED "\033[31m"
#define PLAIN "\033[0m"

enum {
    LOOKAHEAD_LINES = 200
};

/* One of the two texts, and how far it has been printed or passed over. */
struct side {
    json_t *lines;
    size_t at;
};

struct hunk {
    size_t removed;
    size_t added;
};

static json_t *yaml_lines_new(const json_t *value)
{
    json_t *lines = json_array();
    gr_auto_buf text = {0};
    gr_error ignored;
    if (!value || !gr_yaml_write(&text, value, &ignored))
        return lines;

    for (char *rest = text.data; !gr_is_empty(rest);)
        json_array_append_new(lines, gr_string_new(strsep(&rest, "\n")));
    return lines;
}

/* NULL past the end. */
static const char *get_line(const struct side *side, size_t index)
{
    return json_string_value(json_array_get(side->lines, index));
}

static size_t lines_left(const struct side *side)
{
    return json_array_size(side->lines) - side->at;
}

/* The fewest lines to pass on both sides before they agree again. */
static struct hunk find_hunk(const struct side *old, const struct side *new)
{
    size_t limit = MIN(LOOKAHEAD_LINES, lines_left(old) + lines_left(new));
    for (size_t total = 1; total < limit; total++) {
        for (size_t removed = 0; removed <= total && removed < lines_left(old); removed++) {
            size_t added = total - removed;
            if (gr_streq(get_line(old, old->at + removed), get_line(new, new->at + added)))
                return (struct hunk){.removed = removed, .added = added};
        }
    }
    return (struct hunk){.removed = lines_left(old), .added = lines_left(new)};
}

/* Prints the side's next lines, and moves past them. */
static void print_changed(struct side *side, size_t count, char mark, const char *colour)
{
    bool uses_colour = isatty(STDOUT_FILENO) && gr_is_empty(getenv("NO_COLOR"));
    for (size_t end = side->at + count; side->at < end; side->at++) {
        if (uses_colour)
            printf("    %s%c %s" PLAIN "\n", colour, mark, get_line(side, side->at));
        else
            printf("    %c %s\n", mark, get_line(side, side->at));
    }
}

void cli_print_diff(const json_t *before, const json_t *after)
{
    if (!before && !after)
        return;

    json_auto_t *old_part = cli_excerpt_new(before, after);
    json_auto_t *new_part = cli_excerpt_new(after, before);
    json_auto_t *old_lines = yaml_lines_new(old_part);
    json_auto_t *new_lines = yaml_lines_new(new_part);
    struct side old = {.lines = old_lines};
    struct side new = {.lines = new_lines};

    size_t unchanged = 0;
    while (lines_left(&old) || lines_left(&new)) {
        if (gr_streq(get_line(&old, old.at), get_line(&new, new.at))) {
            old.at++;
            new.at++;
            unchanged++;
            continue;
        }

        for (size_t i = old.at - MIN(unchanged, CONTEXT_LINES); i < old.at; i++)
            printf("      %s\n", get_line(&old, i));
        unchanged = 0;

        struct hunk hunk = find_hunk(&old, &new);
        print_changed(&old, hunk.removed, '-', RED);
        print_changed(&new, hunk.added, '+', GREEN);
    }
}
