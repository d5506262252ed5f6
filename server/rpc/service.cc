#include "server/rpc/service.h"

#include <grpc/grpc_security_constants.h>

#include "proto/codec.h"
#include "proto/convert.h"
#include "reticle/v1/reticle.grpc.pb.h"
#include "server/rpc/deliver.h"
#include "server/rpc/framing.h"

namespace reticle::rpc {
namespace {

// Messages come as raw bytes, so that pixels stay in gRPC's buffers until a lane copies them to the
// device.
using RawReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Connects one gRPC stream to its session. gRPC never runs a reaction inside the call that started
// its operation, which is what engine::ClientConnection requires.
class SessionReactor final : public RawReactor, private engine::ClientConnection {
 public:
  SessionReactor(std::shared_ptr<engine::ServedSession> session, Revoker& revoker,
                 engine::Observer& observer)
      : session_(std::move(session)), revoker_(revoker), observer_(observer) {}

  // The arguments are for Revoker::Watch.
  void Start(Credentials credentials, Revoker::Validity validity, grpc_call* call) {
    session_->Start(*this);
    watched_ = revoker_.Watch(std::move(credentials), validity, session_, call);
  }

  void OnReadDone(bool ok) override {
    if (!ok) return session_->OnEndOfRequests();
    ByteRope message = ToRope(request_);
    request_.Clear();
    observer_.BytesReceived(message.size());
    Deliver(std::move(message), *session_);
  }
  void OnWriteDone(bool ok) override {
    response_.Clear();  // Or an idle session would keep its last answer.
    session_->OnWritten(ok);
  }
  void OnCancel() override { session_->OnCancelled(); }
  void OnDone() override {
    revoker_.Forget(watched_);
    delete this;
  }

 private:
  void Read() override { StartRead(&request_); }

  void Write(const Reply& reply) override {
    response_ = EncodeResponse(ToProto(reply));
    observer_.BytesSent(response_.Length());
    StartWrite(&response_);
  }

  void End(const absl::Status& status) override { Finish(ToGrpc(status)); }

  const std::shared_ptr<engine::ServedSession> session_;
  Revoker& revoker_;
  engine::Observer& observer_;
  Revoker::Handle watched_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

class RefusingReactor final : public RawReactor {
 public:
  explicit RefusingReactor(const absl::Status& status) { Finish(ToGrpc(status)); }
  void OnDone() override { delete this; }
};

Credentials CredentialsOf(const grpc::CallbackServerContext& context) {
  Credentials credentials;
  const auto& metadata = context.client_metadata();
  if (const auto entry = metadata.find("authorization"); entry != metadata.end()) {
    credentials.authorization.emplace(entry->second.begin(), entry->second.end());
  }
  if (const auto auth = context.auth_context(); auth != nullptr) {
    for (const grpc::string_ref& name : auth->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME)) {
      credentials.certificate_name.assign(name.begin(), name.end());
    }
    for (const char* key :
         {GRPC_X509_PEM_CERT_PROPERTY_NAME, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
      for (const grpc::string_ref& pem : auth->FindPropertyValues(key)) {
        credentials.certificates.append(pem.begin(), pem.end());
      }
    }
  }
  return credentials;
}

class Service final
    : public v1::ReticleService::WithRawCallbackMethod_ProcessScene<
          v1::ReticleService::WithCallbackMethod_GetServerInfo<v1::ReticleService::Service>> {
 public:
  Service(engine::ServingEngine& engine, const Authenticator& authenticator, Revoker& revoker,
          engine::Observer& observer)
      : engine_(engine), authenticator_(authenticator), revoker_(revoker), observer_(observer) {}

  RawReactor* ProcessScene(grpc::CallbackServerContext* context) override {
    Credentials credentials = CredentialsOf(*context);
    const uint64_t version = authenticator_.version();
    const absl::StatusOr<Admission> admitted = authenticator_.Admit(credentials);
    if (!admitted.ok()) {
      observer_.SessionEnded({.peer = context->peer()}, {}, admitted.status());
      return new RefusingReactor(admitted.status());
    }
    auto session = engine_.NewSession({admitted->tenant, context->peer()});
    if (!session.ok()) return new RefusingReactor(session.status());
    auto* reactor = new SessionReactor(*std::move(session), revoker_, observer_);
    reactor->Start(std::move(credentials), {version, admitted->expiry}, context->c_call());
    return reactor;
  }

  grpc::ServerUnaryReactor* GetServerInfo(grpc::CallbackServerContext* context,
                                          const v1::GetServerInfoRequest* request,
                                          v1::GetServerInfoResponse* response) override {
    const absl::StatusOr<Admission> admitted = authenticator_.Admit(CredentialsOf(*context));
    if (admitted.ok()) ToProto(engine_.Info(admitted->tenant, !request->omit_sessions()), response);
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(admitted.status()));
    return reactor;
  }

 private:
  engine::ServingEngine& engine_;
  const Authenticator& authenticator_;
  Revoker& revoker_;
  engine::Observer& observer_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewService(engine::ServingEngine& engine,
                                          const Authenticator& authenticator, Revoker& revoker,
                                          engine::Observer& observer) {
  return std::make_unique<Service>(engine, authenticator, revoker, observer);
}

}  // namespace reticle::rpc
