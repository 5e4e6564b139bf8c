/* Preloaded, it keeps traces from growing while STANDIN_DISK_IS_FULL is set. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t writev(int file, const struct iovec *parts, int count) {
    if (getenv("STANDIN_DISK_IS_FULL") && fcntl(file, F_GETFL) & O_APPEND) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_writev, file, parts, count);
}
