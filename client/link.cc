#include "client/link.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/backend.h"
#include "core/resampling.h"
#include "proto/convert.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using Request = v1::ProcessSceneRequest;
using Response = v1::ProcessSceneResponse;

constexpr int64_t kChunkBytes = 1 << 20;
// Some thirty times what one core takes.
constexpr std::chrono::nanoseconds kPatiencePerProduct{10};

int64_t WireBytes(const Edits& edits) {
  return edits.pixels.size() + std::ssize(edits.rects) * kRectWireBytes;
}

}  // namespace

Link::Link(std::shared_ptr<grpc::Channel> channel, const std::string& authorization,
           const Pool& pool, PixelType type, SessionStatus& status)
    : stream_(std::move(channel), authorization),
      timeout_(
          std::min<std::chrono::milliseconds>(pool.options().timeout, std::chrono::years(100))),
      pixel_bytes_(PixelBytes(type)),
      status_(status) {}

absl::StatusOr<std::unique_ptr<Link>> Link::Open(const Pool& pool, const Endpoint& endpoint,
                                                 const SessionOptions& options,
                                                 SessionStatus& status) {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, pool.Authorization());
  RETICLE_ASSIGN_OR_RETURN(auto channel, pool.Connect(endpoint));
  std::unique_ptr<Link> link(
      new Link(std::move(channel), authorization, pool, options.type, status));

  Request request;
  v1::Open& open = *request.mutable_open();
  ToProto(options.scene, open.mutable_scene_shape());
  open.set_pixel_type(ToProto(options.type));
  open.set_edge(ToProto(options.edge));
  open.set_label(options.label);
  // Otherwise the node could only say that it cannot parse the request.
  if (!v1::Open().ParseFromString(open.SerializeAsString())) {
    return absl::InvalidArgumentError("the label is not UTF-8");
  }
  open.set_numerics_version(status.numerics_version);
  link->stream_.Send(request, {}, link->timeout_ / 2);
  RETICLE_ASSIGN_OR_RETURN(const Response response,
                           link->Expect(Response::kOpened, link->timeout_ / 2));
  status.moves += status.address.empty() ? 0 : 1;
  status.address = endpoint.address;
  status.node = FromProto(response.opened().node());
  status.numerics_version = response.opened().numerics_version();
  return link;
}

int64_t SetSource::ResamplingCost() const {
  if (!recipe) return 0;
  const Resampling resampling{
      .source = pixels.shape(), .reticle = recipe->shape, .interpolation = recipe->interpolation};
  return recipe->shape.pixels() * CostPerPixel(resampling);
}

absl::Status Link::Attach(SetId id, const SetSource& source, absl::Status& refusal) {
  const ReticleSet& set = source.pixels;
  Request request;
  v1::Attach& attach = *request.mutable_attach();
  attach.set_set_id(static_cast<uint32_t>(id));
  if (source.recipe) ToProto(*source.recipe, attach.mutable_recipe());
  v1::Reticles& reticles =
      source.recipe ? *attach.mutable_recipe()->mutable_pattern() : *attach.mutable_reticles();
  reticles.set_count(set.count());
  ToProto(set.shape(), reticles.mutable_shape());
  reticles.set_digest(std::string(set.digest().bytes.begin(), set.digest().bytes.end()));
  stream_.Send(request, {}, timeout_);
  // A reply may wait for another client to upload the set, or for the node to make it.
  const Stream::Patience patience = PatienceFor(set.shape().pixels() * set.count() * 10 +
                                                source.ResamplingCost() * source.shape().count);
  while (true) {
    RETICLE_ASSIGN_OR_RETURN(const Response response, Expect(Response::kAttachment, patience));
    if (response.attachment().state() != v1::Attachment::STATE_SEND_PIXELS) {
      refusal = FromProto(response.attachment().error());
      return absl::OkStatus();
    }
    RETICLE_RETURN_IF_ERROR(Upload(set));
  }
}

absl::Status Link::Upload(const ReticleSet& set) {
  Request request;
  request.mutable_chunk();
  const int64_t chunk_bytes =
      std::min(kChunkBytes, status_.node.limits.message_bytes - kEnvelopeBytes) / 4 * 4;
  const int64_t pixels = set.shape().pixels();
  const int64_t at_once = std::max<int64_t>(1, chunk_bytes / 4 / pixels);
  for (int64_t first = 0; first < set.count(); first += at_once) {
    const int64_t count = std::min(at_once, set.count() - first);
    const auto buffer = std::make_shared_for_overwrite<float[]>(count * pixels);
    const std::span loaded(buffer.get(), count * pixels);
    for (int64_t i = 0; i < count; ++i) {
      const absl::Status status =
          set.Load(static_cast<int32_t>(first + i), loaded.subspan(i * pixels, pixels));
      if (status.ok()) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("cannot load reticle ", first + i, ": ", status.message()));
    }
    for (Bytes rest = std::as_bytes(loaded); !rest.empty();) {
      const Bytes chunk = rest.first(std::min<size_t>(rest.size(), chunk_bytes));
      const int64_t sent = stream_.Send(request, ByteRope({chunk}, buffer), timeout_);
      if (sent == 0) return absl::OkStatus();  // The reply will be the reason.
      status_.upload_bytes += sent;
      rest = rest.subspan(chunk.size());
    }
  }
  return absl::OkStatus();
}

absl::Status Link::Release(SetId id) {
  Request request;
  request.mutable_release()->set_set_id(static_cast<uint32_t>(id));
  stream_.Send(request, {}, timeout_);
  return Expect(Response::kReleased, timeout_).status();
}

bool Link::SendFrame(uint64_t id, const Edits& edits, const v1::Samples* samples,
                     int64_t products) {
  const auto send = [&](const Edits& part, bool last) {
    Request request;
    v1::Frame& frame = *request.mutable_frame();
    frame.mutable_rects()->Reserve(static_cast<int>(4 * part.rects.size()));
    for (const Rect& rect : part.rects) {
      for (const int32_t n : {rect.top, rect.left, rect.height, rect.width}) frame.add_rects(n);
    }
    if (last) frame.set_id(id);
    if (last && samples != nullptr) *frame.mutable_samples() = *samples;
    const int64_t sent = stream_.Send(request, part.pixels, PatienceFor(products));
    status_.frame_bytes += sent;
    return sent > 0;
  };

  const Limits& limits = status_.node.limits;
  const int64_t room = limits.message_bytes - kEnvelopeBytes;
  const int64_t last_room =
      room - (samples != nullptr ? static_cast<int64_t>(samples->ByteSizeLong()) : 0);
  if (WireBytes(edits) <= last_room && std::ssize(edits.rects) <= limits.rects_per_frame) {
    return send(edits, true);
  }
  std::vector<Edits> parts = Split(edits, pixel_bytes_, limits.rects_per_frame, room);
  if (WireBytes(parts.back()) > last_room) parts.emplace_back();
  return std::ranges::all_of(parts,
                             [&](const Edits& part) { return send(part, &part == &parts.back()); });
}

absl::StatusOr<Answer> Link::NextAnswer(int64_t products) {
  RETICLE_ASSIGN_OR_RETURN(const Response response,
                           Expect(Response::kAnswer, PatienceFor(products)));
  const v1::Answer& answer = response.answer();
  Answer result{answer.id(),
                std::vector<double>(answer.radiances().begin(), answer.radiances().end()),
                FromProto(answer.timings())};
  if (answer.error().code() != 0) result.radiances = FromProto(answer.error());
  return result;
}

absl::StatusOr<Response> Link::Expect(Response::KindCase kind, Stream::Patience patience) {
  while (true) {
    RETICLE_ASSIGN_OR_RETURN(Response response, stream_.Receive(patience));
    if (response.has_answer() && response.answer().id() == 0) continue;
    if (response.kind_case() == kind) return response;
    return absl::InternalError("the node's reply is not to the request that was due");
  }
}

Stream::Patience Link::PatienceFor(int64_t products) const {
  return timeout_ + std::min(products, kMostProducts) * kPatiencePerProduct;
}

}  // namespace reticle::client
