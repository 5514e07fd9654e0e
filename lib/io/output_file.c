#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum { OWNER_ONLY = 0600 };

static const char *remedy_for(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return "free some space, or write to another disk";
    case EFBIG:
        return "raise the file size limit (ulimit -f), or write to another disk";
    case ENOENT:
    case ENOTDIR:
        return "create its folder first";
    case EPIPE:
        return "check the program that reads it";
    default:
        return "write it somewhere else";
    }
}

bool output_failed(const char *path, struct error *error)
{
    return error_set(error, "cannot write %s: %m; %s", path, remedy_for(errno));
}

static char *make_interim_name(void)
{
    return xasprintf("partial-%d-%" PRIx64, getpid(), monotonic_ns());
}

static bool open_nameless(struct output_file *file, const char *folder, struct error *error)
{
    file->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->folder < 0)
        return output_failed(file->path, error);
    file->fd = openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, OWNER_ONLY);
    /* A kernel that does not know the flag, as gVisor, sees only its O_DIRECTORY. */
    if (file->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        file->interim_name = make_interim_name();
        file->fd = openat(file->folder, file->interim_name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
                          OWNER_ONLY);
    }
    if (file->fd < 0)
        return output_failed(file->path, error);
    fchmod(file->fd, OWNER_ONLY); /* The umask may have taken the owner's bits. */
    return true;
}

/* A device, a folder and a link like /dev/stdout must not be renamed over. */
static bool may_replace(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    char link[sizeof "/proc/"] = "";
    return S_ISREG(status.st_mode) ||
           (readlink(path, link, sizeof link - 1) > 0 && strcmp(link, "/proc/") != 0);
}

char *output_folder_of(const char *path)
{
    const size_t length = (size_t)(lbasename(path) - path);
    return length ? xstrndup(path, length) : xstrdup(".");
}

bool output_create(struct output_file *file, const char *path, struct error *error)
{
    *file = (struct output_file){.fd = -1, .folder = -1, .path = xstrdup(path)};
    if (!may_replace(path))
        return error_set(error,
                         "cannot write %s: it exists and is not a regular file; "
                         "choose another name",
                         path);
    if (strlen(lbasename(path)) > NAME_MAX) {
        errno = ENAMETOOLONG;
        return output_failed(path, error);
    }
    AUTO_FREE char *folder = output_folder_of(path);
    return open_nameless(file, folder, error);
}

static void drop_interim_name(struct output_file *file)
{
    if (file->interim_name)
        unlinkat(file->folder, file->interim_name, 0);
    free(file->interim_name);
    file->interim_name = NULL;
}

bool output_create_scratch(struct output_file *file, const char *folder, struct error *error)
{
    *file = (struct output_file){
        .fd = -1, .folder = -1, .path = xasprintf("a temporary file in %s", folder)};
    const bool ok = open_nameless(file, folder, error);
    drop_interim_name(file);
    return ok;
}

static bool link_as(const struct output_file *file, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, path, file->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool give_name(struct output_file *file)
{
    const char *name = lbasename(file->path);
    if (file->interim_name) {
        /* A network file system reports a failed write only when the file is closed. */
        if (close(dup(file->fd)) != 0)
            return false;
    } else {
        if (link_as(file, name))
            return true;
        file->interim_name = make_interim_name(); /* A link cannot replace a file. */
        if (!link_as(file, file->interim_name))
            return false;
    }
    return renameat(file->folder, file->interim_name, file->folder, name) == 0;
}

bool output_commit_all(struct output_file *const *files, size_t count, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = give_name(files[i]) || output_failed(files[i]->path, error);
        drop_interim_name(files[i]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool output_commit(struct output_file *file, struct error *error)
{
    return output_commit_all(&file, 1, error);
}

void output_close(struct output_file *file)
{
    if (!file->path)
        return;
    drop_interim_name(file);
    close_pointee(&file->fd);
    close_pointee(&file->folder);
    free(file->path);
    *file = (struct output_file){0};
}

void output_make_private(int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(fd, OWNER_ONLY);
}
