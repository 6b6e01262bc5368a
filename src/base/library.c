/* Opens a shared library, and fills the table through which it is called. */
#include <grapnel/base/library.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_LOAD = 127 /* the dynamic linker's own status */
};

/* Other threads may be running, so this skips the exit handlers. */
static _Noreturn void fail_to_load(const char *soname, const char *reason)
{
    fprintf(stderr, "grapnel: load the library %s: %s\n", soname, reason);
    _exit(EXIT_CANNOT_LOAD);
}

void gr_library_open(const char *soname, const char *const names[], void *table, size_t table_size)
{
    void *library = dlopen(soname, RTLD_NOW);
    if (!library)
        fail_to_load(soname, dlerror());

    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            fail_to_load(soname, dlerror());
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }

    if (mprotect(table, table_size, PROT_READ) != 0)
        fail_to_load(soname, strerror(errno));
}
