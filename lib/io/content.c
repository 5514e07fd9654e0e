#include "io/content.h"

#include "io/file.h"

#include <errno.h>

uint64_t content_size(const struct content *content)
{
    return content->in_file ? file_size(content->fd) : content->stream.size ?: content->bytes.size;
}

static void file_extents(int fd, struct range range, range_set *out)
{
    while (range.start < range.end) {
        const off_t data = lseek(fd, (off_t)range.start, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return;
        const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        if (hole <= data) { /* The file system cannot tell. */
            ranges_add(out, range.start, range.end);
            return;
        }
        ranges_add(out, (uint64_t)data, MIN((uint64_t)hole, range.end));
        range.start = (uint64_t)hole;
    }
}

void content_extents(const struct content *content, range_set *out)
{
    if (content->in_file)
        file_extents(content->fd, (struct range){0, content_size(content)}, out);
    else
        ranges_add(out, 0, content_size(content));
}

const uint8_t *content_read(const struct content *content, uint64_t offset, size_t size,
                            uint8_t *buffer)
{
    errno = EIO;
    if (content->stream.read)
        return content->stream.read(content->stream.source, buffer, size) ? buffer : NULL;
    if (!content->in_file)
        return content->bytes.data + offset;
    return file_read_at(content->fd, offset, buffer, size) == size ? buffer : NULL;
}
