/* knoot-hook: pass a hook's payload to the daemon, and print its answer.
 *
 * Whatever happens it exits 0, in time, having printed one whole answer or none. If the daemon gives
 * none it says so itself, because on a busy machine no other program can be counted on to start.
 * The framing is described in pipe.py. What is said, and when, is the same as in alarm.py, and in which
 * shape is in the table that agent_table.py describes. */
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

enum { DEADLINE_MS = 2400, LAST_WORDS_MS = 500, DAEMON_SECONDS = 2, POLL_MS = 10, MAX_DAEMONS = 2 };
enum { MAX_PAYLOAD = 32 << 20, MAX_STRING = 7 << 20, MAX_OTHER = 1 << 16, MAX_NAME = 100, MAX_ROWS = 200 };
enum outcome { ANSWERED, HUNG_UP, SILENT };

extern char **environ;
static const char *const FORWARDED[] = {"KNOOT_", "USER=", "LOGNAME=", "PATH=", "SHELL=", NULL};
static const char TEXT[] = "$TEXT";
static const char NO_ANSWER[] = "The daemon does not answer; `knoot status` says why.";
static const char TOO_BIG[] = "The hook was sent 32 MB or more, which is too much to read.";
static const char UNCHECKED[] =
    " This call was not checked, and nothing was saved for it. `knoot rescue` lists earlier copies.";
static const char NO_RIGHTS[] = "knoot cannot check this bot's rights just now. End your turn.";

static char payload[MAX_PAYLOAD], meta[MAX_OTHER], answer[MAX_OTHER], cwd[PATH_MAX], **arguments;
static size_t payload_size, meta_size;
static int is_abridged;
static sigjmp_buf out_of_time;
static volatile sig_atomic_t is_ending;

/* The deadline */

static void on_alarm(int signal_number) {
    (void)signal_number;
    if (is_ending) _exit(0);
    siglongjmp(out_of_time, 1);
}

static void set_alarm(int milliseconds) {
    struct itimerval timer = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* From here on the deadline cannot cut an answer short, nor add a second one. */
static void begin_ending(void) {
    set_alarm(LAST_WORDS_MS);
    is_ending = 1;
}

static int print(const char *bytes, size_t size) {
    for (ssize_t n; size > 0; bytes += n, size -= (size_t)n)
        if ((n = write(1, bytes, size)) <= 0) return 0;
    return 1;
}

static int enter_home(void) {
    const char *own = getenv("KNOOT_HOME"), *users = getenv("HOME");
    if (!own || !*own) return users && !chdir(users) && !chdir(".knoot");
    return (*own == '/' || !chdir(cwd)) && !chdir(own);
}

/* The table of agents */

static struct row { char *kind, *names, *answer; } rows[MAX_ROWS + 1];

static void read_table(int is_at_home) {
    static char table[MAX_OTHER];
    int file = is_at_home ? open("agents.tsv", O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = read(file, table, sizeof table - 1);
    if (size > 0) table[size] = 0;
    char *rest = size > 0 ? table : strcpy(table, FALLBACK_TABLE); /* from the build */
    struct row *row = rows;
    for (char *line; row < rows + MAX_ROWS && (line = strsep(&rest, "\n")); row += line != NULL) {
        row->kind = strsep(&line, "\t");
        row->names = strsep(&line, "\t");
        row->answer = line;
    }
    row->kind = NULL;
}

/* The answer in the first row of that kind that lists the name, or NULL. */
static const char *look_up(const char *kind, const char *name) {
    size_t size = strlen(name);
    for (const struct row *row = rows; row->kind && size; row++)
        for (const char *at = row->names; !strcmp(row->kind, kind) && (at = strstr(at, name)); at++)
            if ((at == row->names || at[-1] == ' ') && (!at[size] || at[size] == ' ')) return row->answer;
    return NULL;
}

static char *names_of(const char *kind) {
    const struct row *row = rows;
    while (row->kind && strcmp(row->kind, kind)) row++;
    return row->kind ? row->names : NULL;
}

/* The request */

static void add_field(char kind, const char *text) {
    if (meta_size + strlen(text) + 2 <= sizeof meta)
        meta_size += (size_t)sprintf(meta + meta_size, "%c%s", kind, text) + 1;
}

static void add_variable(const char *name, const char *value) {
    if (meta_size + strlen(name) + strlen(value) + 3 <= sizeof meta)
        meta_size += (size_t)sprintf(meta + meta_size, "E%s=%s", name, value) + 1;
}

/* Once connected, since a daemon writes its table before it listens. */
static void describe_process(void) {
    meta_size = 0;
    add_field('D', cwd);
    for (char **argument = arguments; *argument; argument++) add_field('A', *argument);
    for (char **variable = environ; *variable; variable++)
        for (const char *const *name = FORWARDED; *name; name++)
            if (!strncmp(*variable, *name, strlen(*name))) add_field('E', *variable);
    read_table(1);
    for (char *rest = names_of("forward"), *name, *value; (name = strsep(&rest, " "));)
        if ((value = getenv(name))) add_variable(name, value);
    if (is_abridged) add_variable("KNOOT_ABRIDGED", "1");
}

/* Put the next piece of JSON at `end` in the payload, without the end of any very long string. */
static size_t add_abridged(size_t end, const char *piece, size_t size) {
    static int in_string, is_cutting, is_escaped, digits_due;
    static size_t length;
    for (; size > 0 && end < MAX_PAYLOAD; piece++, size--) {
        char byte = *piece;
        if (is_escaped) {
            is_escaped = 0;
            digits_due = byte == 'u' ? 4 : 0;
        } else if (byte == '"') {
            in_string = !in_string;
            length = is_cutting = 0;
        } else if (digits_due) {
            digits_due--;
        } else if (in_string) {
            is_escaped = byte == '\\';
            is_cutting |= length >= MAX_STRING && (byte & 0xC0) != 0x80; /* between characters */
        }
        length++;
        if (!is_cutting) payload[end++] = byte;
    }
    return end;
}

/* Whether it fits. Reads to the end even if not: the agent must not get a broken pipe. */
static int read_payload(void) {
    ssize_t n;
    while (payload_size < MAX_PAYLOAD && (n = read(0, payload + payload_size, MAX_PAYLOAD - payload_size)) > 0)
        payload_size += (size_t)n;
    if (payload_size < MAX_PAYLOAD) return 1;
    payload_size = add_abridged(0, payload, MAX_PAYLOAD); /* never 0: the deadline may need to read it */
    while ((n = read(0, answer, sizeof answer)) > 0) payload_size = add_abridged(payload_size, answer, (size_t)n);
    is_abridged = 1;
    return payload_size < MAX_PAYLOAD;
}

/* The daemon */

static int is_paused(void) {
    char until[64] = "";
    int file = enter_home() ? open("paused", O_RDONLY | O_CLOEXEC) : -1;
    return file >= 0 && read(file, until, sizeof until - 1) > 0 && strtod(until, NULL) > (double)time(NULL);
}

static int connect_to_daemon(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "daemon.sock"};
    struct timeval patience = {.tv_sec = DAEMON_SECONDS};
    /* By way of the folder, because a socket's path may not be longer than about 100 bytes. */
    if (!enter_home()) return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (!connect(fd, (struct sockaddr *)&address, sizeof address)) return fd;
    close(fd);
    return -1;
}

/* Become the `knoot` that was installed beside this program, or else the one on PATH. */
static void exec_knoot_hook(char *option) {
    char link[PATH_MAX] = "/proc/self/exe", self[PATH_MAX], *command[] = {"knoot", "hook", option, NULL};
#ifdef __APPLE__
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    if (realpath(link, self)) {
        strcpy(strrchr(self, '/'), "/knoot");
        execv(self, command);
    }
    execvp("knoot", command);
}

/* Whoever holds the lock is the daemon, or is about to be. */
static int is_daemon_coming(void) {
    int lock = enter_home() ? open("daemon.lock", O_RDONLY | O_CLOEXEC) : -1;
    int is_held = lock >= 0 && flock(lock, LOCK_SH | LOCK_NB);
    close(lock);
    return is_held;
}

/* The starter is left to finish if we run out of time, or a slow machine would never get a daemon. */
static int connect_to_new_daemon(void) {
    for (int fd; is_daemon_coming(); usleep(POLL_MS * 1000))
        if ((fd = connect_to_daemon()) >= 0) return fd;
    pid_t starter = fork();
    if (starter == 0) {
        int nothing = open("/dev/null", O_RDWR);
        for (int fd = 0; fd < 3; fd++) dup2(nothing, fd);
        setsid();
        if (!*cwd || !chdir(cwd)) exec_knoot_hook("--start");
        _exit(0);
    }
    for (;; usleep(POLL_MS * 1000)) {
        int is_over = starter < 0 || waitpid(starter, NULL, WNOHANG), fd = connect_to_daemon();
        if (fd >= 0 || is_over) return fd;
    }
}

static enum outcome ask(int fd) {
    char header[64];
    int header_size = sprintf(header, "knoot/1 hook %zu %zu\n", meta_size, payload_size);
    struct iovec parts[] = {{header, (size_t)header_size}, {meta, meta_size}, {payload, payload_size}};
    /* In one call, so that the daemon wakes once. It falls short only if the daemon is stuck. */
    ssize_t n = writev(fd, parts, 3);
    if (n != (ssize_t)((size_t)header_size + meta_size + payload_size))
        return n < 0 && errno == EPIPE ? HUNG_UP : SILENT;

    for (size_t size = 0; (n = read(fd, answer + size, sizeof answer - 1 - size)) > 0;) {
        char *end, *body = memchr(answer, '\n', size += (size_t)n);
        size_t length = strtoul(answer, &end, 10);
        if (!body || end != body || (size_t)(++body - answer) + length != size) continue;
        if (!length) return ANSWERED;
        begin_ending();
        if (print(body, length)) send(fd, "!", 1, 0); /* mail is read now */
        return ANSWERED;
    }
    return n < 0 && errno == EAGAIN ? SILENT : HUNG_UP;
}

/* Whether one answered. A daemon that hangs up has crashed or been upgraded, so ask the next. */
static int ask_daemon(void) {
    enum outcome outcome = HUNG_UP;
    for (int asked = 0; outcome == HUNG_UP && asked < MAX_DAEMONS; asked++) {
        int fd = connect_to_daemon();
        if (fd < 0 && (is_paused() || (fd = connect_to_new_daemon()) < 0)) return 0;
        describe_process();
        outcome = ask(fd);
    }
    return outcome == ANSWERED;
}

/* Saying that there is no answer */

/* Copy the first string of that name in the payload, as it is spelled there. */
static int find(const char *name, char *value, size_t room) {
    const char *at = payload, *end = payload + payload_size, *close;
    char quoted_name[MAX_NAME];
    snprintf(quoted_name, sizeof quoted_name, "\"%s\"", name);
    *value = 0;
    while ((at = memmem(at, (size_t)(end - at), quoted_name, strlen(quoted_name)))) {
        for (at += strlen(quoted_name); at < end && *at && strchr(": \t\r\n", *at);) at++;
        if (at == end || *at != '"' || !(close = memchr(at + 1, '"', (size_t)(end - at - 1)))) continue;
        return snprintf(value, room, "%.*s", (int)(close - at - 1), at + 1) > 0;
    }
    return 0;
}

/* A linked worktree may go by the settings of the checkout that its `.git` file points into. */
static int has_settings_above(const char *path, int follows_links) {
    char folder[PATH_MAX], file[PATH_MAX + 16];
    snprintf(folder, sizeof folder, "%s", path);
    for (char *slash = folder + strlen(folder); slash; slash = strrchr(folder, '/')) {
        char link[PATH_MAX] = "";
        *slash = 0;
        sprintf(file, "%s/.knoot.toml", folder);
        if (!access(file, F_OK)) return 1;
        sprintf(file, "%s/.git", folder);
        int fd = follows_links ? open(file, O_RDONLY | O_NONBLOCK) : -1;
        if (fd >= 0 && read(fd, link, sizeof link - 1) > 8 && has_settings_above(link + 8, 0)) return 1;
    }
    return 0;
}

/* A path that we cannot read gets the benefit of the doubt. */
static int may_be_enrolled(void) {
    char folder[PATH_MAX], file[PATH_MAX];
    find("cwd", folder, sizeof folder);
    find("file_path", file, sizeof file);
    return strchr(folder, '\\') || has_settings_above(*folder == '/' ? folder : cwd, 1) ||
           (*file == '/' && has_settings_above(file, 1));
}

/* Note what a session is told. Returns 1 if that is news to it, 0 if not, and -1 if we cannot tell. */
static int note(char *session, const char *cause) {
    char path[MAX_NAME + 8], known[256] = "";
    for (char *at = session; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-') *at = '_';
    if (!enter_home()) return -1;
    mkdir("told", 0700);
    sprintf(path, "told/%s", session);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (read(file, known, sizeof known - 1) > 0 && !strcmp(known, cause)) return 0;
    return !ftruncate(file, 0) && pwrite(file, cause, strlen(cause), 0) > 0 ? 1 : -1;
}

/* The shape that the agent of `--agent NAME` understands at that event. Empty if there is none. */
static const char *shape_of(const char *kind, const char *event) {
    char own[3 * MAX_NAME] = "";
    for (char **argument = arguments; *argument; argument++) {
        const char *equals = strrchr(*argument, '=');
        snprintf(own, sizeof own, "%s:%s", equals ? equals + 1 : *argument, event);
    }
    const char *shape = look_up(kind, own);
    return shape || (shape = look_up(kind, event)) ? shape : "";
}

static void say(const char *shape, const char *text) {
    for (const char *at; (at = strstr(shape, TEXT)); shape = at + strlen(TEXT))
        printf("%.*s%s", (int)(at - shape), shape, text);
    fputs(shape, stdout);
}

static void say_off(const char *cause) {
    char event[MAX_NAME + 1], session[MAX_NAME + 1] = "", tool[MAX_NAME + 1], text[512];
    read_table(enter_home());
    for (char *rest = names_of("session-field"), *field; !*session && (field = strsep(&rest, " "));)
        find(field, session, sizeof session);
    if (!*session || !find("hook_event_name", event, sizeof event)) return;
    if (getenv("KNOOT_BOT")) {
        say(shape_of("refusal", event), NO_RIGHTS);
        return;
    }
    const char *notice = shape_of("notice", event), *unchecked = shape_of("unchecked", event);
    if (!(*notice || *unchecked) || is_paused() || !may_be_enrolled()) return;
    int news = note(session, cause);
    find("tool_name", tool, sizeof tool);
    int is_unchecked = *unchecked && !look_up("read-only", tool);
    if (!is_unchecked && !(news < 0 ? !strcmp(event, "SessionStart") : news)) return;
    snprintf(text, sizeof text, "knoot: coordination is off. %s%s", cause, is_unchecked ? UNCHECKED : "");
    say(is_unchecked ? unchecked : notice, text);
}

static int give_up(const char *cause) {
    const char *off = getenv("KNOOT_OFF");
    begin_ending();
    if (!off || strcmp(off, "1")) say_off(cause);
    return 0; /* which prints it, in one write */
}

int main(int argc, char **argv) {
    const char *off = getenv("KNOOT_OFF");
    if (argc > 1 && !strcmp(argv[1], "--help")) exec_knoot_hook("--help");
    arguments = argv + 1;
    if (!getcwd(cwd, sizeof cwd)) *cwd = 0;
    signal(SIGPIPE, SIG_IGN);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_NODEFER}, NULL);
    if (sigsetjmp(out_of_time, 0)) return give_up(NO_ANSWER);
    set_alarm(DEADLINE_MS);
    if (!read_payload()) return give_up(TOO_BIG);
    if (!payload_size || (off && !strcmp(off, "1"))) return 0;
    if (!ask_daemon()) return give_up(NO_ANSWER);
    _exit(0);
}
