/* The store's reservations. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_RESERVATIONS_H
#define HYDRA_MANAGER_STORE_RESERVATIONS_H

#include "hydra/v1/reservations.pb-c.h"
#include "manager/store/store.h"

void store_add_reservation(store *store, const Hydra__V1__Reservation *reservation, int64_t user,
                           request_key request, store_callback *done, void *context);
void store_move_reservation(store *store, const Hydra__V1__Reservation *reservation);
void store_cancel_reservation(store *store, int64_t id, store_callback *done, void *context);

/* Saves those that are present as settings, each named "reservation_" and its field's name. */
void store_save_reservation_limits(store *store, const Hydra__V1__ReservationLimits *limits,
                                   store_callback *done, void *context);

/* Each is for hydra_message_free(). The last passes over those that have ended or were cancelled.
 */
Hydra__V1__Reservation *store_get_reservation(store *store, int64_t id, int64_t *user,
                                              hydra_status *status);
Hydra__V1__Reservation *store_find_reservation(store *store, request_key request, int64_t *user,
                                               hydra_status *status);
Hydra__V1__Reservation *store_next_reservation(store *store, int64_t after_id, int64_t *user,
                                               hydra_status *status);

#endif
