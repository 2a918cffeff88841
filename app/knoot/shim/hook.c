/* knoot-hook: pass a hook's payload to the daemon, and print its answer.
 *
 * Whatever happens it exits 0, in time, having printed a whole answer or nothing. When the daemon
 * does not answer, `knoot hook` takes over. The framing is described in pipe.py. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

enum { DEADLINE_MS = 2750, DAEMON_SECONDS = 2, MAX_PAYLOAD = 32 << 20, MAX_OTHER = 1 << 16 };

extern char **environ;
static const char *const FORWARDED[] = {"KNOOT_", "USER=", "LOGNAME=", "PATH=", "CLAUDE_PROJECT_DIR=",
                                        "CODEX_HOME=", NULL};
static char payload[MAX_PAYLOAD], meta[MAX_OTHER], answer[MAX_OTHER], cwd[PATH_MAX];
static size_t payload_size, meta_size;
static volatile pid_t helper;

static void give_up(int signal_number) {
    (void)signal_number;
    if (helper > 0) kill(helper, SIGKILL);
    _exit(0);
}

static int write_all(int fd, const char *bytes, size_t size) {
    for (ssize_t n; size > 0; bytes += n, size -= (size_t)n)
        if ((n = write(fd, bytes, size)) <= 0) return 0;
    return 1;
}

/* Reads to the end even of a payload too big to keep: the agent must not get a broken pipe. */
static int read_payload(void) {
    ssize_t n;
    while (payload_size < MAX_PAYLOAD && (n = read(0, payload + payload_size, MAX_PAYLOAD - payload_size)) > 0)
        payload_size += (size_t)n;
    if (payload_size < MAX_PAYLOAD) return 1;
    while (read(0, payload, MAX_OTHER) > 0) {}
    return 0;
}

static void add_field(char kind, const char *text) {
    if (meta_size + strlen(text) + 2 <= sizeof meta)
        meta_size += (size_t)sprintf(meta + meta_size, "%c%s", kind, text) + 1;
}

static int connect_to_daemon(void) {
    const char *home = getenv("KNOOT_HOME"), *user_home = getenv("HOME");
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "daemon.sock"};
    struct timeval patience = {.tv_sec = DAEMON_SECONDS};
    /* By way of the folder, because a socket's path may not be longer than about 100 bytes. */
    if (home && *home ? chdir(home) : !user_home || chdir(user_home) || chdir(".knoot")) return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return connect(fd, (struct sockaddr *)&address, sizeof address) ? -1 : fd;
}

static int ask_daemon(char **arguments) {
    int fd = connect_to_daemon();
    if (fd < 0) return 0;
    add_field('D', cwd);
    for (; *arguments; arguments++) add_field('A', *arguments);
    for (char **variable = environ; *variable; variable++)
        for (const char *const *name = FORWARDED; *name; name++)
            if (!strncmp(*variable, *name, strlen(*name))) add_field('E', *variable);
    char header[64];
    int header_size = sprintf(header, "knoot/1 hook %zu %zu\n", meta_size, payload_size);
    struct iovec parts[] = {{header, (size_t)header_size}, {meta, meta_size}, {payload, payload_size}};
    /* In one call, so that the daemon wakes once. It falls short only if the daemon is stuck. */
    if (writev(fd, parts, 3) != (ssize_t)((size_t)header_size + meta_size + payload_size)) return 0;

    size_t size = 0;
    for (ssize_t n; (n = read(fd, answer + size, sizeof answer - 1 - size)) > 0;) {
        char *end, *body = memchr(answer, '\n', size += (size_t)n);
        size_t length = strtoul(answer, &end, 10);
        if (!body || end != body || (size_t)(++body - answer) + length != size) continue;
        if (length && write_all(1, body, length)) write_all(fd, "!", 1); /* mail is read now */
        return 1;
    }
    return 0;
}

/* Run the `knoot` that was installed beside this program, or else the one on PATH. */
static void exec_helper(char **arguments) {
    char link[PATH_MAX] = "/proc/self/exe", self[PATH_MAX];
#ifdef __APPLE__
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    if (realpath(link, self)) {
        strcpy(strrchr(self, '/'), "/knoot");
        execv(self, arguments);
    }
    execvp("knoot", arguments);
}

static void hand_over(int argc, char **argv) {
    struct itimerval timer;
    char left[32], **arguments = calloc((size_t)argc + 2, sizeof *arguments);
    int ends[2];
    if (!arguments || pipe(ends) || getitimer(ITIMER_REAL, &timer)) return;
    arguments[0] = "knoot";
    arguments[1] = "hook";
    memcpy(arguments + 2, argv + 1, (size_t)(argc - 1) * sizeof *argv);
    sprintf(left, "%ld", (long)timer.it_value.tv_sec * 1000 + (long)timer.it_value.tv_usec / 1000);
    if ((helper = fork()) == 0) {
        close(ends[1]);
        dup2(ends[0], 0);
        dup2(open("/dev/null", O_WRONLY), 2);
        setenv("KNOOT_HOOK_MS_LEFT", left, 1);
        if (!*cwd || !chdir(cwd)) exec_helper(arguments);
        _exit(0);
    }
    close(ends[0]);
    write_all(ends[1], payload, payload_size);
    close(ends[1]);
    if (helper > 0) waitpid(helper, NULL, 0);
}

int main(int argc, char **argv) {
    struct itimerval deadline = {.it_value = {DEADLINE_MS / 1000, DEADLINE_MS % 1000 * 1000}};
    const char *off = getenv("KNOOT_OFF");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, give_up);
    setitimer(ITIMER_REAL, &deadline, NULL);
    if (!getcwd(cwd, sizeof cwd)) *cwd = 0;
    if (argc > 1 && !strcmp(argv[1], "--help")) hand_over(argc, argv);
    else if (read_payload() && !(off && !strcmp(off, "1")) && !ask_daemon(argv + 1)) hand_over(argc, argv);
    return 0;
}
