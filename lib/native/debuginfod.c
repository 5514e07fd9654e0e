#include "native/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

struct debuginfod {
    void *client; /* NULL if there is none. */
    const char *failure;
    int (*find[2])(void *client, const uint8_t *id, int size, char **path);
    void (*end)(void *client);
};

static const char *start_client(struct debuginfod *out)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[0])
        return "DEBUGINFOD_URLS names no server";
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle)
        return "libdebuginfod.so.1 is not installed";
    void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
    out->find[FETCH_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    out->find[FETCH_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    out->end = dlsym(handle, "debuginfod_end");
    if (begin && out->find[FETCH_EXECUTABLE] && out->find[FETCH_DEBUG_FILE] && out->end)
        out->client = begin();
    return out->client ? NULL : "its client did not start";
}

bool debuginfod_fetch(struct library *library, enum fetched_kind kind, struct span build_id,
                      struct elf_image *out)
{
    struct native *native = library->native;
    if (!native->options.debuginfod || !build_id.size)
        return false;
    if (!native->debuginfod) {
        native->debuginfod = arena_alloc(&native->arena, sizeof *native->debuginfod);
        native->debuginfod->failure = start_client(native->debuginfod);
    }
    const struct debuginfod *server = native->debuginfod;
    if (server->failure) {
        library_note(library, "debuginfod: %s", server->failure);
        return false;
    }
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE const int fd =
        server->find[kind](server->client, build_id.data, (int)build_id.size, &path);
    if (fd < 0) {
        library_note(library, "debuginfod: %s", fd == -ENOENT ? "no server has it" : strerror(-fd));
        return false;
    }
    out->path = arena_strdup(&native->arena, path);
    if (elf_image_map(out, fd) && elf_image_has_build_id(out, build_id))
        return true;
    elf_image_unmap(out);
    library_note(library, "debuginfod: %s is not the file that was asked for", path);
    return false;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
}
