/* Taking over the user's terminal, and giving it back however the program ends. */
#ifndef HYDRACTL_TERMINAL_H
#define HYDRACTL_TERMINAL_H

#include <stdbool.h>

typedef enum terminal_mode {
    TERMINAL_RAW,    /* every key is only a byte */
    TERMINAL_SCREEN, /* a screen of its own, and keys at once; Ctrl-C still interrupts */
    TERMINAL_SECRET, /* lines as usual, but not shown */
} terminal_mode;

void terminal_take(terminal_mode mode);

/* Harmless if it is not taken. */
void terminal_give_back(void);

typedef struct terminal_size {
    int rows;
    int columns;
} terminal_size;

/* Of standard output. A terminal that does not say has 24 rows of 80. */
terminal_size terminal_measure(void);

#endif
