/* All of libhydra-rpc's everyday interface. Generated headers include what they need themselves. */
#ifndef HYDRA_HYDRA_H
#define HYDRA_HYDRA_H

#include <hydra/call.h>
#include <hydra/channel.h>
#include <hydra/discovery.h>
#include <hydra/limits.h>
#include <hydra/loop.h>
#include <hydra/message.h>
#include <hydra/metadata.h>
#include <hydra/server.h>
#include <hydra/status.h>
#include <hydra/tls.h>

#endif
