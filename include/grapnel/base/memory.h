/* Allocation. A failure returns NULL and also marks the calling thread. So code that builds a value need not
 * check each step: getters and builders accept NULL, and whoever is about to answer, to send or to keep
 * something asks gr_memory_failed first. Everything here is released with free, except counted blocks. */
#pragma once

#include <grapnel/base/error.h>

#include <stdlib.h>

void *gr_alloc(size_t size); /* not zeroed */
void *gr_alloc_zeroed(size_t count, size_t size);
void *gr_resize(void *block, size_t size); /* on failure, block is as it was */
#define gr_new(type) ((type *)gr_alloc_zeroed(1, sizeof(type)))

/* For JSON values, which can be a hundred times the size of their text. What all units of
 * work hold of these together, past the first MiB of each, is bounded (see bounds.h). So is
 * the size of any one block. */
void *gr_alloc_counted(size_t size);
void gr_free_counted(void *block);

/* Whether an allocation failed on this thread since its unit of work began. */
bool gr_memory_failed(void);

/* Sets that mark, for a library that allocates by itself and has reported a failure. */
void gr_memory_mark_failed(void);

/* Begins a unit of work on this thread, such as a review or a pass: clears the mark and the count. */
void gr_memory_begin(void);

/* The bytes that this thread has asked for since the last call, freed or not. */
size_t gr_memory_reset_allocated(void);

/* Passes a new block on, with an error if it is NULL. */
static inline void *gr_or_no_memory(void *block, gr_error *err)
{
    if (!block)
        gr_fail_memory(err);
    return block;
}

/* A variable that is declared gr_autofree is freed when it goes out of scope. */
static inline void gr_freep(void *variable)
{
    free(*(void **)variable);
}
#define gr_cleanup(function) __attribute__((cleanup(function)))
#define gr_autofree gr_cleanup(gr_freep)

/* gr_steal(variable) gives the variable's pointer to the caller and leaves NULL, so that it is not freed twice. */
static inline void *gr_stealp(void *variable)
{
    void *value = *(void **)variable;
    *(void **)variable = NULL;
    return value;
}
#define gr_steal(pointer) ((__typeof__(pointer))gr_stealp(&(pointer)))

/* Appends a zeroed item to an array that only this macro has grown, and returns
 * it, or NULL. Earlier items may move. */
void *gr_append_item(void *array_address, size_t *count, size_t item_size);
#define gr_append(array, count) \
    ((__typeof__(array))gr_append_item(&(array), &(count), sizeof(__typeof__(*(array)))))

/* gr_each_of(item, array, count) declares item, a pointer. An array that was never grown is NULL. */
#define gr_each_of(item, array, count) \
    for (__typeof__ (&*(array))(item) = (array); (item) && (item) < (array) + (count); (item)++)
