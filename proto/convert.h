// Between the parts of the protocol's messages and core's types. codec.h builds on it.
#ifndef RETICLE_PROTO_CONVERT_H_
#define RETICLE_PROTO_CONVERT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "reticle/interpolation.h"
#include "reticle/node.h"
#include "reticle/v1/reticle.pb.h"

namespace reticle {

template <typename T>
std::vector<T> ToVector(const google::protobuf::RepeatedField<T>& field) {
  return {field.begin(), field.end()};
}

template <typename T>
void FillField(google::protobuf::RepeatedField<T>* field, const std::vector<T>& values) {
  field->Add(values.begin(), values.end());
}

void ToProto(Shape shape, v1::Shape* out);
Shape FromProto(const v1::Shape& shape);

v1::PixelType ToProto(PixelType type);
absl::StatusOr<PixelType> FromProto(v1::PixelType type);

v1::Edge ToProto(Edge edge);
absl::StatusOr<Edge> FromProto(v1::Edge edge);

v1::Missing ToProto(Missing missing);
absl::StatusOr<Missing> FromProto(v1::Missing missing);

// All but the pattern.
void ToProto(const Recipe& recipe, v1::Recipe* out);
absl::StatusOr<Recipe> FromProto(const v1::Recipe& recipe);

void ToProto(const absl::Status& status, v1::Error* out);
absl::Status FromProto(const v1::Error& error);

void ToProto(const Timings& timings, v1::Timings* out);
Timings FromProto(const v1::Timings& timings);

void ToProto(const NodeInfo& node, v1::Node* out);
NodeInfo FromProto(const v1::Node& node);

void ToProto(const NodeLoad& load, v1::Load* out);
NodeLoad FromProto(const v1::Load& load);

void ToProto(const ServerInfo& info, v1::GetServerInfoResponse* out);
ServerInfo FromProto(const v1::GetServerInfoResponse& info);

}  // namespace reticle

#endif  // RETICLE_PROTO_CONVERT_H_
