// Windows answers a query of IPV6_V6ONLY on an IPv4 socket, and quinn-udp makes one. Wine 8 passes
// it on to Linux, which refuses. Preloaded into Wine, this answers as Windows does.

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int getsockopt(int socket, int level, int name, void *value, socklen_t *size) {
    int result = syscall(SYS_getsockopt, socket, level, name, value, size);
    if (result != 0 && errno == EOPNOTSUPP && level == IPPROTO_IPV6 && name == IPV6_V6ONLY && *size > 0) {
        *(char *)value = 1;
        *size = 1;
        return 0;
    }
    return result;
}
