/* The parts of a document that someone will look at, as a tree of keys. The reader
 * builds those and only checks the rest.
 *
 * At a node that is not whole, an object keeps just the listed keys (or all of itself,
 * if the node has items or very many keys); an array keeps
 * every item, each read as the node for items says (whole if there is none); a
 * scalar is kept. So a value that may be moved, copied or compared must be whole,
 * as must an array that may shift.
 *
 * Build on one thread; then any may read. Builders accept a NULL node, and return
 * one after a failed allocation. */
#pragma once

#include <grapnel/base/text.h>

struct gr_projection {
    char *key;
    size_t key_len;
    bool whole;
    struct gr_projection *fields;  /* the first of the keys that are wanted below this one */
    struct gr_projection *sibling; /* the next of them */
    struct gr_projection *items;
    size_t field_count;
};

struct gr_projection *gr_projection_new(void);
void gr_projection_free(struct gr_projection *root);

static inline void gr_projection_cleanup(struct gr_projection **root)
{
    gr_projection_free(*root);
}
#define gr_auto_projection gr_cleanup(gr_projection_cleanup) struct gr_projection

/* The node below, added if it is missing. Owned by the root. */
struct gr_projection *gr_project_key(struct gr_projection *node, const char *key, size_t key_len);
struct gr_projection *gr_project_items(struct gr_projection *node);
struct gr_projection *gr_project_at(struct gr_projection *node, const char *const keys[]);
#define gr_project(node, ...) gr_project_at(node, GR_STRINGS(__VA_ARGS__))

/* Marks below node all that is marked below another. */
void gr_project_also(struct gr_projection *node, const struct gr_projection *other);

/* Whether one keeps the whole of a value that the other reaches. Either may be NULL, and then reaches nothing. */
bool gr_projections_overlap(const struct gr_projection *a, const struct gr_projection *b);

/* How many nodes say what is kept at and below this one. */
size_t gr_projection_size(const struct gr_projection *node);

/* What is marked under a key: NULL for nothing, and the node itself if it keeps all its keys. Accepts NULL. */
const struct gr_projection *gr_projection_get(const struct gr_projection *node, const char *key);

/* Whether anything at or below that path is marked. A NULL node has nothing marked. */
bool gr_projection_reaches_at(const struct gr_projection *node, const char *const keys[]);
#define gr_projection_reaches(node, ...) gr_projection_reaches_at(node, GR_STRINGS(__VA_ARGS__))

/* Text that is the same for two projections only if they keep the same. */
void gr_projection_print(struct gr_buf *out, const struct gr_projection *node);

void gr_project_whole(struct gr_projection *node);
#define gr_project_all(node, ...) gr_project_whole(gr_project(node, __VA_ARGS__))
