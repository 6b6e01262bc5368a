#include <grapnel/base/file.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_MIB = 256
};

static uint32_t utf16_unit(const struct gr_buf *raw, size_t at)
{
    const unsigned char *bytes = (const unsigned char *)raw->data;
    bool little_endian = bytes[0] == 0xff;
    return (uint32_t)(bytes[at + little_endian] << 8 | bytes[at + !little_endian]);
}

/* What PowerShell's `>` and Notepad's "Unicode" write. */
static void convert_utf16(struct gr_buf *text)
{
    gr_auto_buf raw = *text;
    *text = (struct gr_buf){0};
    for (size_t at = 2; at + 1 < raw.len; at += 2) {
        uint32_t rune = utf16_unit(&raw, at), next = at + 3 < raw.len ? utf16_unit(&raw, at + 2) : 0;
        if (rune >> 10 == 0x36 && next >> 10 == 0x37) {
            rune = 0x10000 + ((rune & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        gr_buf_add_rune(text, rune);
    }
}

static void convert_to_plain_utf8(struct gr_buf *text)
{
    if (gr_starts_with(text->data, "\xff\xfe") || gr_starts_with(text->data, "\xfe\xff")) {
        convert_utf16(text);
    } else if (gr_starts_with(text->data, "\xef\xbb\xbf")) {
        memmove(text->data, text->data + 3, text->len - 3);
        gr_buf_truncate(text, text->len - 3);
    }
}

static bool read_all(int fd, const char *path, struct gr_buf *out, gr_error *err)
{
    for (;;) {
        char chunk[8192];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return gr_fail_errno(err, GR_INVALID, path);
        gr_buf_add(out, chunk, got < 0 ? 0 : (size_t)got);
        if (out->failed)
            return gr_fail_memory(err);
        if (out->len > (size_t)MAX_FILE_MIB << 20)
            return gr_fail(err, GR_INVALID, "%s: larger than %d MiB", path, MAX_FILE_MIB);
    }
}

bool gr_read_file(const char *path, struct gr_buf *out, gr_error *err)
{
    gr_buf_free(out);
    if (!path)
        return gr_fail_memory(err);
    int fd = gr_streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return gr_fail_errno(err, errno == ENOENT ? GR_NOT_FOUND : GR_INVALID, path);
    bool ok = read_all(fd, path, out, err);
    close(fd);
    convert_to_plain_utf8(out);
    return ok && (!out->failed || gr_fail_memory(err));
}

bool gr_write_file(const char *path, const char *text, mode_t mode, gr_error *err)
{
    gr_autofree char *draft = path ? gr_format_new("%s.XXXXXX", path) : NULL;
    if (!draft || !text)
        return gr_fail_memory(err);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return gr_fail_errno(err, GR_INVALID, path);
    bool ok = dprintf(fd, "%s", text) >= 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
              rename(draft, path) == 0;
    if (!ok) {
        gr_fail_errno(err, GR_INTERNAL, path);
        unlink(draft);
    }
    close(fd);
    return ok;
}

bool gr_make_folders(const char *path, gr_error *err)
{
    gr_autofree char *prefix = gr_format_new("%s/", path);
    if (!prefix)
        return gr_fail_memory(err);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!gr_is_folder(prefix) && mkdir(prefix, 0755) != 0)
            return gr_fail_errno(err, GR_INVALID, prefix);
        *slash = '/';
    }
    return true;
}

bool gr_is_folder(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool gr_path_exists(const char *path)
{
    return path && access(path, F_OK) == 0;
}

char *gr_path_beside_new(const char *from, const char *path)
{
    const char *slash = strrchr(from, '/');
    if (!slash || *path == '/')
        return gr_text_copy(path);
    return gr_format_new("%.*s/%s", (int)(slash - from), from, path);
}

uint64_t gr_file_stamp(const char *path)
{
    struct stat info;
    if (!path || stat(path, &info) != 0)
        return 0;
    uint64_t facts[] = {
        info.st_dev, info.st_ino, (uint64_t)info.st_size,
        (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
    return gr_hash((const char *)facts, sizeof facts);
}
