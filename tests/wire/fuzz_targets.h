// What libFuzzer drives, and seeded tests too. Each aborts the program on a fault.
#ifndef RETICLE_TESTS_WIRE_FUZZ_TARGETS_H_
#define RETICLE_TESTS_WIRE_FUZZ_TARGETS_H_

#include "util/byte_rope.h"

namespace reticle::test {

// DecodeRequest must agree with the stock parser on any bytes, however they are cut up. Says
// whether they were a request.
bool FuzzFraming(Bytes input);

// Plays the input at a session, as messages that each follow a byte with their length. The stream
// must end once, and leave nothing held. Returns the number of frames that got radiances.
int FuzzSession(Bytes input);

// Plays the input at a client's link, as all that a server ever sends. If its first byte is even,
// the rest is the body of a proper gRPC response; otherwise it is raw HTTP/2. The link opens a
// session, attaches a set and sends frames, and must come to an end. Returns the number of answers.
int FuzzReplies(Bytes input);

}  // namespace reticle::test

#endif  // RETICLE_TESTS_WIRE_FUZZ_TARGETS_H_
