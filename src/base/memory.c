#include <grapnel/base/memory.h>

#include <string.h>

static _Thread_local bool failed;

static void *checked(void *block)
{
    if (!block)
        failed = true;
    return block;
}

void *gr_alloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *gr_alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *gr_resize(void *block, size_t size)
{
    return checked(realloc(block, size));
}

bool gr_memory_failed(void)
{
    return failed;
}

void gr_memory_begin(void)
{
    failed = false;
}

void *gr_append_item(void *array_address, size_t *count, size_t item_size)
{
    char **array = array_address;
    /* The capacity is the count rounded up to a power of two, so it needs no field. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = gr_resize(*array, (*count ? *count * 2 : 1) * item_size);
        if (!grown)
            return NULL;
        *array = grown;
    }
    return memset(*array + (*count)++ * item_size, 0, item_size);
}
