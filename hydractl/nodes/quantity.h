/* Measured values, as people read them. */
#ifndef HYDRACTL_NODES_QUANTITY_H
#define HYDRACTL_NODES_QUANTITY_H

#define QUANTITY_TEXT_SIZE 48

typedef struct quantity {
    char text[QUANTITY_TEXT_SIZE];
} quantity;

/* With the unit that a gauge's name ends in, such as "45 W" for "power_watts". */
quantity quantity_of_gauge(const char *name, double value);

#endif
