/* Finds the choice that a misspelt word was probably meant to be, for "did you mean" in messages. */
#include <grapnel/base/text.h>

#include <ctype.h>

enum {
    MAX_WORD_LEN = 63 /* a longer word is near to nothing */
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The Levenshtein distance, ignoring case. Only one row of the usual table is kept: row[i] is the
 * distance between the part of word that has been read and the first i characters of choice. */
static size_t edit_distance(const char *word, const char *choice)
{
    size_t choice_len = strlen(choice);
    if (choice_len > MAX_WORD_LEN || strlen(word) > MAX_WORD_LEN)
        return SIZE_MAX;

    size_t row[MAX_WORD_LEN + 1];
    for (size_t i = 0; i <= choice_len; i++)
        row[i] = i;

    for (; *word; word++) {
        size_t diagonal = row[0];
        row[0]++;
        for (size_t i = 1; i <= choice_len; i++) {
            size_t by_replacing = diagonal;
            if (tolower((unsigned char)*word) != tolower((unsigned char)choice[i - 1]))
                by_replacing++;
            size_t by_adding_or_dropping = smaller(row[i], row[i - 1]) + 1;

            diagonal = row[i];
            row[i] = smaller(by_replacing, by_adding_or_dropping);
        }
    }
    return row[choice_len];
}

const char *gr_get_nearest(const char *word, const char *const choices[])
{
    word = gr_or(word, "");

    /* A word may have one mistake, and one more for every four characters. */
    size_t distance_to_beat = 2 + strlen(word) / 4;
    const char *nearest = NULL;
    for (size_t i = 0; choices[i]; i++) {
        size_t distance = edit_distance(word, choices[i]);
        if (distance < distance_to_beat) {
            distance_to_beat = distance;
            nearest = choices[i];
        }
    }
    return nearest;
}

struct gr_suggestion gr_suggest(const char *prefix, const char *word, const char *const choices[])
{
    struct gr_suggestion suggestion = {""};
    const char *nearest = gr_get_nearest(word, choices);
    if (nearest)
        gr_print(suggestion.text, sizeof suggestion.text, "; did you mean %s%s?", prefix, nearest);
    return suggestion;
}
