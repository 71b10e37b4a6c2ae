// Preloaded, it moves the wall clock on by more than a year, and with it the times of new files.
// With VERIFIER_CORES, it also changes how many cores the machine seems to have.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const time_t SHIFT = 409 * 86400 + 3600;
static int cores;
// When this library's file was written, which is just before the run.
static struct timespec start;

__attribute__((constructor)) static void set_up(void) {
    const char *wanted = getenv("VERIFIER_CORES");
    cores = wanted ? atoi(wanted) : 0;
    Dl_info library;
    struct stat status;
    if (dladdr(&cores, &library) && syscall(SYS_newfstatat, AT_FDCWD, library.dli_fname, &status, 0) == 0)
        start = status.st_mtim;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) now->tv_sec += SHIFT;
    return status;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    int status = syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += SHIFT;
    return status;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy) *copy = now.tv_sec;
    return now.tv_sec;
}

// The kernel knows only the real clock, and would wait a year for a deadline made from the moved one.
static struct timespec real_deadline(const struct timespec *deadline) {
    struct timespec real = *deadline;
    if (real.tv_sec > time(NULL) - SHIFT / 2) real.tv_sec -= SHIFT;
    return real;
}

int sem_timedwait(sem_t *restrict semaphore, const struct timespec *restrict deadline) {
    int (*wait)(sem_t *, const struct timespec *) = dlsym(RTLD_NEXT, "sem_timedwait");
    struct timespec real = real_deadline(deadline);
    return wait(semaphore, &real);
}

int pthread_cond_timedwait(pthread_cond_t *restrict condition, pthread_mutex_t *restrict mutex,
                           const struct timespec *restrict deadline) {
    typedef int Wait(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
    static Wait *wait;
    // On x86, a lookup with no version can give an older function that does not mix with the rest.
    if (!wait) wait = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!wait) wait = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    struct timespec real = real_deadline(deadline);
    return wait(condition, mutex, &real);
}

// A time that a test has set itself is already on the moved clock, or far in the past.
static time_t shift_of(time_t seconds, long nanoseconds) {
    int is_new = seconds > start.tv_sec || (seconds == start.tv_sec && nanoseconds > start.tv_nsec);
    return is_new && seconds < start.tv_sec + 86400 ? SHIFT : 0;
}

#define SHIFT_TIME(at) ((at).tv_sec += shift_of((at).tv_sec, (at).tv_nsec))

static int shifted_stat(int folder, const char *path, struct stat *found, int flags) {
    if (syscall(SYS_newfstatat, folder, path, found, flags) != 0) return -1;
    SHIFT_TIME(found->st_atim), SHIFT_TIME(found->st_mtim), SHIFT_TIME(found->st_ctim);
    return 0;
}

// Under its own name, and with the 64 and the version that programs for an older libc call.
#define EXPORT(name, parameters, ...) \
    int own_##name parameters __asm__(#name); \
    int own_##name parameters { return shifted_stat(__VA_ARGS__); }
#define LIST(...) __VA_ARGS__
#define STAT(name, old_name, parameters, ...) \
    EXPORT(name, (LIST parameters), __VA_ARGS__) \
    EXPORT(name##64, (LIST parameters), __VA_ARGS__) \
    EXPORT(old_name, (int version, LIST parameters), __VA_ARGS__) \
    EXPORT(old_name##64, (int version, LIST parameters), __VA_ARGS__)

STAT(stat, __xstat, (const char *path, struct stat *found), AT_FDCWD, path, found, 0)
STAT(lstat, __lxstat, (const char *path, struct stat *found), AT_FDCWD, path, found, AT_SYMLINK_NOFOLLOW)
STAT(fstat, __fxstat, (int file, struct stat *found), file < 0 ? -1 : file, "", found, AT_EMPTY_PATH)
STAT(fstatat, __fxstatat, (int at, const char *path, struct stat *found, int flags), at, path, found, flags)

int statx(int folder, const char *restrict path, int flags, unsigned mask, struct statx *restrict found) {
    if (syscall(SYS_statx, folder, path, flags, mask, found) != 0) return -1;
    SHIFT_TIME(found->stx_atime), SHIFT_TIME(found->stx_mtime), SHIFT_TIME(found->stx_ctime);
    SHIFT_TIME(found->stx_btime);
    return 0;
}

// Nothing is really held to fewer cores: runs that shared one would be slow for no reason.
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    CPU_ZERO_S(size, set);
    if (syscall(SYS_sched_getaffinity, pid, size, set) < 0) return -1;
    for (size_t core = 8 * size; cores && core-- > 0 && CPU_COUNT_S(size, set) > cores;) CPU_CLR_S(core, size, set);
    for (size_t core = 0; CPU_COUNT_S(size, set) < cores; core++) CPU_SET_S(core, size, set);
    return 0;
}

long sysconf(int name) {
    extern long __sysconf(int);
    return cores && (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) ? cores : __sysconf(name);
}

int get_nprocs(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
