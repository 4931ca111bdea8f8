// Reads into a buffer that doubles, since a pipe does not tell its size.
#include "runtime/file.h"

#include "runtime/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static CuteStatus give_up(FileContents *contents, const char *name, int error) {
    free(contents->bytes);
    *contents = (FileContents){0};
    return FAILURE(error == ENOMEM ? CUTE_ERROR_MEMORY : CUTE_ERROR_MODULE, "cannot read '%s': %s",
                   name, strerror(error));
}

CuteStatus file_read_descriptor(FileContents *contents, int descriptor, const char *name) {
    *contents = (FileContents){0};
    struct stat about;
    if (fstat(descriptor, &about) == 0 &&
        S_ISCHR(about.st_mode)) // such as /dev/zero, which has no end
        return FAILURE(CUTE_ERROR_MODULE, "cannot read '%s': it is a device", name);
    for (size_t capacity = 0;;) {
        if (contents->length == capacity) {
            capacity = capacity ? 2 * capacity : 1 << 16;
            char *larger = realloc(contents->bytes, capacity);
            if (!larger)
                return give_up(contents, name, ENOMEM);
            contents->bytes = larger;
        }
        ssize_t count =
            read(descriptor, contents->bytes + contents->length, capacity - contents->length);
        if (count == 0)
            return CUTE_OK;
        if (count < 0 && errno != EINTR)
            return give_up(contents, name, errno);
        contents->length += count > 0 ? (size_t)count : 0;
    }
}

CuteStatus file_read(FileContents *contents, const char *path) {
    *contents = (FileContents){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return give_up(contents, path, errno);
    CuteStatus status = file_read_descriptor(contents, descriptor, path);
    close(descriptor);
    return status;
}
