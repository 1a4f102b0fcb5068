/* All of libhydra-rpc's interface but stub.h, which generated headers include. */
#ifndef HYDRA_HYDRA_H
#define HYDRA_HYDRA_H

#include <hydra/call.h>
#include <hydra/channel.h>
#include <hydra/discovery.h>
#include <hydra/interceptor.h>
#include <hydra/json.h>
#include <hydra/limits.h>
#include <hydra/loop.h>
#include <hydra/message.h>
#include <hydra/metadata.h>
#include <hydra/schema.h>
#include <hydra/server.h>
#include <hydra/status.h>
#include <hydra/tls.h>

#endif
