/* What the files of the Guests service share. */
#ifndef HYDRA_MANAGER_SERVICES_GUESTS_H
#define HYDRA_MANAGER_SERVICES_GUESTS_H

#include "hydra/v1/guests.hydra.h"
#include "manager/services/services.h"

void handle_create_virtual_cluster(hydra_v1_guests_create_virtual_cluster_call *call,
                                   const Hydra__V1__CreateVirtualClusterRequest *request,
                                   void *state);
void handle_list_virtual_clusters(hydra_v1_guests_list_virtual_clusters_call *call,
                                  const Hydra__V1__ListVirtualClustersRequest *request,
                                  void *state);
void handle_remove_virtual_cluster(hydra_v1_guests_remove_virtual_cluster_call *call,
                                   const Hydra__V1__RemoveVirtualClusterRequest *request,
                                   void *state);

#endif
