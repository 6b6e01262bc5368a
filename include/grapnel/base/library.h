/* Shared libraries that are opened when they are first used. Any thread may call.
 *
 * The libraries for TLS and HTTP bring some thirty others with them, and loading those costs several times as much as
 * a whole CGI review. Few rules need PCRE2. So the program is not linked against these, and calls each through a table:
 *
 *     CURL *curl = libcurl()->curl_easy_init();
 *
 * A table's fields have the types that the library's own header gives to its functions. To call one more function,
 * add its name to the library's list. A direct call does not link.
 *
 * If a library or a function is missing, the process ends as it would under the dynamic linker: with the reason on
 * stderr, and status 127. A server must therefore open every library before it starts. */
#pragma once

#include <elf.h>
#include <pthread.h>
#include <stddef.h>

/* A table is made read-only once it is filled, as RELRO does for linked functions. So it needs pages of its own, and
 * this is the largest that a page can be. */
#if defined(__x86_64__) || defined(__i386__)
#define GR_TABLE_ALIGNMENT 4096
#else
#define GR_TABLE_ALIGNMENT 65536
#endif

/* Fills a table with the address of each name in turn. The names end in NULL. */
void gr_library_open(const char *soname, const char *const names[], void *table, size_t table_size);

#define GR_FUNCTION_FIELD(function) __typeof__(function) *(function);
#define GR_FUNCTION_NAME(function) #function,

/* Declares struct library, and the function library() that lends it. FUNCTIONS(X) must apply X to each name. */
#define GR_DECLARE_LIBRARY(library, FUNCTIONS) \
    struct library { \
        FUNCTIONS(GR_FUNCTION_FIELD) \
    } __attribute__((aligned(GR_TABLE_ALIGNMENT))); \
    const struct library *library(void)

/* ldd cannot see a library that is opened later. This is the note that packagers' tools read instead, and
 * scripts/gather-image.sh too. Its form is at https://systemd.io/ELF_DLOPEN_METADATA/. */
#define GR_DLOPEN_NOTE(json) \
    __attribute__((used, section(".note.dlopen"), aligned(4))) static const struct { \
        Elf32_Nhdr header; \
        char owner[sizeof "FDO"]; \
        char text[sizeof(json)]; \
    } dlopen_note = { \
        .header = {.n_namesz = sizeof "FDO", .n_descsz = sizeof(json), .n_type = 0x407c0c0a}, \
        .owner = "FDO", \
        .text = {json}, \
    }

/* Defines what GR_DECLARE_LIBRARY declared. It takes a file of its own. */
#define GR_DEFINE_LIBRARY(library, FUNCTIONS, soname) \
    static struct library table; \
    static void open_library(void) \
    { \
        static const char *const names[] = {FUNCTIONS(GR_FUNCTION_NAME) NULL}; \
        gr_library_open(soname, names, &table, sizeof table); \
    } \
    const struct library *library(void) \
    { \
        static pthread_once_t once = PTHREAD_ONCE_INIT; \
        pthread_once(&once, open_library); \
        return &table; \
    } \
    GR_DLOPEN_NOTE("[{\"soname\":[\"" soname "\"],\"priority\":\"required\"}]")
