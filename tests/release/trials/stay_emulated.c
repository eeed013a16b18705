/* QEMU emulates one program, and lets the real CPU run whatever that starts. Preloaded, this starts those in QEMU too. */
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char** environ;

int execve(const char* path, char* const arguments[], char* const environment[]) {
    const char* emulated[256] = {QEMU, "-0", arguments[0], path};
    for (size_t index = 1; arguments[index] != NULL && index < 250; ++index) {
        emulated[index + 3] = arguments[index];
    }
    return (int)syscall(SYS_execve, QEMU, emulated, environment);
}

int execv(const char* path, char* const arguments[]) {
    return execve(path, arguments, environ);
}

int execvp(const char* path, char* const arguments[]) {
    return execve(path, arguments, environ);
}
