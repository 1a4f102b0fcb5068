/* A request as one line for the audit log. */
#ifndef HYDRA_MANAGER_PEOPLE_DETAILS_H
#define HYDRA_MANAGER_PEOPLE_DETAILS_H

#include <hydra/message.h>

#define DETAILS_SIZE 1024

/*
 * As in `name=ada password=(hidden) choice={nodes=node1}`. Fields are hidden by their names, so a
 * new message's password, secret or token is hidden too. What does not fit becomes "...".
 */
void describe_request(const ProtobufCMessage *request, char details[DETAILS_SIZE]);

#endif
