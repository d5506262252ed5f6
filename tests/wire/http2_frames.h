// The bytes that a gRPC server sends, written out so that tests can get them wrong on purpose.
#ifndef RETICLE_TESTS_WIRE_HTTP2_FRAMES_H_
#define RETICLE_TESTS_WIRE_HTTP2_FRAMES_H_

#include <cstdint>
#include <string>

namespace reticle::test {

enum Http2FrameType { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kPing = 6, kGoAway = 7 };
inline constexpr int kEndStream = 1;
inline constexpr int kEndHeaders = 4;

inline std::string BigEndian(uint64_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> 8 * bytes);
  return text;
}

inline std::string Http2Frame(Http2FrameType type, int flags, int stream,
                              const std::string& payload) {
  return BigEndian(payload.size(), 3) + BigEndian(type, 1) + BigEndian(flags, 1) +
         BigEndian(stream, 4) + payload;
}

// As HPACK writes it with no compression. Each part has fewer than 127 bytes.
inline std::string HeaderField(const std::string& name, const std::string& value) {
  return BigEndian(name.size(), 2) + name + BigEndian(value.size(), 1) + value;
}

inline std::string ResponseStart(const std::string& status = "200",
                                 const std::string& type = "application/grpc") {
  return Http2Frame(kSettings, 0, 0, "") +
         Http2Frame(kHeaders, kEndHeaders, 1,
                    HeaderField(":status", status) + HeaderField("content-type", type));
}

inline std::string Trailers(const std::string& code, const std::string& message = "") {
  return Http2Frame(kHeaders, kEndHeaders | kEndStream, 1,
                    HeaderField("grpc-status", code) + HeaderField("grpc-message", message));
}

inline std::string GrpcMessage(const std::string& bytes) {
  return BigEndian(bytes.size(), 5) + bytes;
}

}  // namespace reticle::test

#endif  // RETICLE_TESTS_WIRE_HTTP2_FRAMES_H_
