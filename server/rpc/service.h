#ifndef RETICLE_SERVER_RPC_SERVICE_H_
#define RETICLE_SERVER_RPC_SERVICE_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "engine/serving/serving_engine.h"
#include "server/rpc/authenticator.h"
#include "server/rpc/revoker.h"

namespace reticle::rpc {

// Makes the ReticleService of `engine`. The arguments must outlive the gRPC server that serves it.
std::unique_ptr<grpc::Service> NewService(engine::ServingEngine& engine,
                                          const Authenticator& authenticator, Revoker& revoker,
                                          engine::Observer& observer);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_SERVICE_H_
