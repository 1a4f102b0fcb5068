/* The program that the debugger's tests debug. They find its lines by their comments. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int is_released;

static int twice(int number) {
    int result = 2 * number; /* in twice */
    return result;
}

static int compare(const void *first, const void *second) {
    return *(const int *)first - *(const int *)second; /* in compare */
}

static void wait_for_input(void) {
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0) { /* reads */
        exit(2);
    }
}

static void *spin(void *unused) {
    while (!is_released) { /* spins */
    }
    return unused;
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static int recurse(int depth) {
    return is_released ? depth : recurse(depth + 1) + 1;
}

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void ignore(int number) {
    (void)number;
}

static void spin_deaf_with_a_helper(void) {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t helper;
    pthread_create(&helper, NULL, idle, NULL);
    spin(NULL);
}

static void misbehave(const char *mode) {
    if (strcmp(mode, "spin") == 0) {
        spin_deaf_with_a_helper();
    } else if (strcmp(mode, "fault") == 0) {
        signal(SIGSEGV, raise_again);
        *(volatile char *)strchr(mode, '!') = 0; /* faults */
    } else if (strcmp(mode, "abort") == 0) {
        abort(); /* aborts */
    } else if (strcmp(mode, "recurse") == 0) {
        recurse(0);
    } else if (strcmp(mode, "signals") == 0) {
        signal(SIGUSR1, ignore);
        signal(SIGINT, ignore);
        raise(SIGUSR1);
        raise(SIGINT);
    } else if (strcmp(mode, "orphan") == 0) {
        pthread_t worker;
        pthread_create(&worker, NULL, spin, NULL);
        pthread_exit(NULL);
    }
}

static int foreign(int number);

int main(int count, char **words) {
    int rank = (int)strtol(words[count - 1], NULL, 10); /* first */
    int numbers[] = {3, 1, 2};                          /* second */
    const char *text = "caf\xc3\xa9 \"\xff\n";
    int doubled = twice(rank);                   /* calls twice */
    qsort(numbers, 3, sizeof *numbers, compare); /* sorts */
    for (int i = 0; i < 5; i++) {                /* after sorting */
        doubled += text[i] == 0;                 /* in loop */
    }
    doubled = foreign(doubled); /* calls foreign */
    misbehave(words[1]);        /* after foreign */
    if (strcmp(words[1], "read") == 0) {
        wait_for_input(); /* waits */
    }
    return doubled - 2 * rank; /* last */
}

/* As if from a system header: it has lines, but they are not the user's. */
#line 1 "/usr/include/foreign.h"
static int foreign(int number) {
    return number;
}
