// Reticle for C99, and for any language that can call it. Link with -lreticle, and see docs/c.md.
//
// Errors. A function that returns an int returns RETICLE_OK or another code, and then
// reticle_error_message() says why. A null pointer, a wrong size or an unknown constant is such an
// error. After any error its handles are still usable, and a handle that it was to make is NULL.
// The library does not throw, abort, or install a signal handler.
//
// Handles. Each is made by a function whose last argument receives it, and is freed by its
// _destroy, which accepts NULL. They may be destroyed in any order, since each copies or shares
// what it needs of another. A pointer to options may be NULL, for the defaults.
//
// Arrays. A void pointer comes with its size in bytes, and any other with its number of elements.
// A size must be exact, and a pointer may be NULL if its size is 0. No call keeps a pointer to your
// memory after it returns, except where it says so. Rows, columns and reticles count from 0.
//
// Order. An image is `height` rows of `width` pixels, with row 0 on top, and images follow one
// another. RETICLE_ROW_MAJOR is C's pixels[image][row][column]. RETICLE_COLUMN_MAJOR is the
// pixels(row, column, image) of Fortran, MATLAB and Julia. The radiances have the same bits.
//
// Callbacks. Each gets the `state` that was given with it, and returns 0 to go on. It must return,
// and not throw or jump out.
//
// Threads. A handle may be used by many threads at once in calls that take it as const, and
// otherwise by one at a time. A session that is already in a call, as it is during its callbacks,
// refuses another, and must not be destroyed. Only a callback can interrupt a call, though on a
// pool a call ends within the retry budget once no node answers. The library is never unloaded,
// since its threads and CUDA's may outlive the last handle.
//
// Forks. A child can use a client of a pool, and the parent's sessions go on. An inherited session,
// or an inherited client that computes in place, fails with RETICLE_FAILED_PRECONDITION.
//
// Floating point. Calls, and so callbacks, round to nearest, keep denormals and trap nothing. They
// leave your thread's modes and flags as they were.
//
// Compatibility. No structure's layout is public. Later releases only add to this file.
#ifndef RETICLE_C_H_
#define RETICLE_C_H_

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming)

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The codes, which have gRPC's numbers. Any other from 1 to 16 can come from a faulty node.
enum reticle_code {
  RETICLE_OK = 0,
  RETICLE_CANCELLED = 1,            // One of your callbacks ended the call.
  RETICLE_INVALID_ARGUMENT = 3,     // The input makes no sense. The message says where.
  RETICLE_RESOURCE_EXHAUSTED = 8,   // This process has no more memory or threads.
  RETICLE_FAILED_PRECONDITION = 9,  // A call out of order, or a set's loader failed.
  RETICLE_OUT_OF_RANGE = 11,        // The input is past a limit, which the message names.
  RETICLE_INTERNAL = 13,            // A fault in Reticle, or in the device.
  RETICLE_UNAVAILABLE = 14,         // No node served the session. Only this is worth another try.
  RETICLE_DATA_LOSS = 15,           // Three nodes died under this frame. Do not send it again.
  RETICLE_UNAUTHENTICATED = 16      // The token or the certificate is missing or wrong.
};

// No two of the constants below are equal, so one in the wrong place is an error.

// The types of pixels. Equal values give equal radiances whatever the type.
enum reticle_type {
  RETICLE_UINT8 = 101,
  RETICLE_UINT16 = 102,
  RETICLE_FLOAT32 = 103,
  RETICLE_FLOAT64 = 104,
  RETICLE_INT8 = 105,
  RETICLE_INT16 = 106,
  RETICLE_INT32 = 107,
  RETICLE_UINT32 = 108,
  RETICLE_FLOAT16 = 109,
  // Add this to a type for pixels that have their most significant byte first.
  RETICLE_BIG_ENDIAN = 1000
};

// How an image lies in memory.
enum reticle_order { RETICLE_ROW_MAJOR = 111, RETICLE_COLUMN_MAJOR = 112 };

// Whether a reticle that hangs over the scene's edge fails its frame, or sees darkness there.
enum reticle_edge { RETICLE_EDGE_ERROR = 121, RETICLE_EDGE_ZERO = 122 };

// Whether a NaN pixel makes a radiance NaN, or counts as 0. Where a reticle is 0 it never counts.
enum reticle_missing { RETICLE_MISSING_NAN = 131, RETICLE_MISSING_SKIP = 132 };

// How a template is read between its pixels.
enum reticle_interpolation {
  RETICLE_NEAREST = 141,
  RETICLE_BILINEAR = 142,
  RETICLE_BICUBIC = 143,
  RETICLE_AREA = 144  // The mean of enough bilinear points to cover the template.
};

// What a layer whose value is v makes of a scene's pixel p.
enum reticle_layer_mode {
  RETICLE_ADD = 151,     // p + gain * v: a source of light.
  RETICLE_OCCLUDE = 152  // p * (1 - gain * v): something in the way.
};

// Where a client computes, and how it reaches a pool.
typedef struct reticle_client_options reticle_client_options;
// A pool of nodes, or an engine in this process.
typedef struct reticle_client reticle_client;
// Reticles of one shape. It never changes, and any number of sessions may attach it.
typedef struct reticle_set reticle_set;
// Gathers a set one reticle at a time.
typedef struct reticle_set_builder reticle_set_builder;
// How a session treats edges and NaNs, and what it asks of a node.
typedef struct reticle_session_options reticle_session_options;
// One simulation's scene and sets. If a node fails, the session moves, and no frame is lost.
typedef struct reticle_session reticle_session;
// The mask positions of one frame. Each gives one radiance.
typedef struct reticle_samples reticle_samples;
// What goes with a scene's pixels: layers over them, and word of what has changed.
typedef struct reticle_scene_options reticle_scene_options;
// Frames that do not lie one after another in memory.
typedef struct reticle_stack reticle_stack;
// Named facts about a session or a pool.
typedef struct reticle_info reticle_info;

// ---- The library

// The release, such as "0.1.0".
const char* reticle_version(void);

// Why this thread's latest failed call failed. It lasts until the thread's next failure.
const char* reticle_error_message(void);

// A code's name, such as "INVALID_ARGUMENT".
const char* reticle_code_name(int code);

// ---- Clients

// Makes options that are all at their defaults.
int reticle_client_options_create(reticle_client_options** options);
void reticle_client_options_destroy(reticle_client_options* options);

// Addresses with commas between: HOST[:PORT], [IPV6]:PORT or unix:PATH. The default is the
// environment variable RETICLE_TARGET.
int reticle_client_options_set_target(reticle_client_options* options, const char* target);

// The tenant's token. The default is RETICLE_TOKEN.
int reticle_client_options_set_token(reticle_client_options* options, const char* token);

// A file that holds the token. The default is RETICLE_TOKEN_FILE.
int reticle_client_options_set_token_file(reticle_client_options* options, const char* path);

// Turns TLS on, with the authorities in a PEM file, or the public ones for "system". The default is
// RETICLE_CA.
int reticle_client_options_set_ca(reticle_client_options* options, const char* path);

// The client's own PEM files, for mutual TLS. The defaults are RETICLE_CERT and RETICLE_KEY.
int reticle_client_options_set_certificate(reticle_client_options* options,
                                           const char* certificate_path, const char* key_path);

// With 1, a token may travel without TLS beyond this host, which is otherwise refused. Setting
// RETICLE_INSECURE to 1 does the same.
int reticle_client_options_set_insecure(reticle_client_options* options, int32_t insecure);

// How long a node may be silent while a reply is due. A busy node is not silent. The default is 10.
int reticle_client_options_set_timeout(reticle_client_options* options, double seconds);

// How long to keep trying nodes. With 0, each is still tried once. The default is 30.
int reticle_client_options_set_retry_budget(reticle_client_options* options, double seconds);

// How often to ping a silent node. The default is 30.
int reticle_client_options_set_keepalive(reticle_client_options* options, double seconds);

// Called, on the calling thread, for a node's failure that the library is about to work around.
typedef int (*reticle_on_retry)(void* state, const char* address, int code, const char* message);

// `state` must outlive the client and its sessions.
int reticle_client_options_set_on_retry(reticle_client_options* options, reticle_on_retry on_retry,
                                        void* state);

// In place: "auto", which is the default, "cuda" or "cpu".
int reticle_client_options_set_backend(reticle_client_options* options, const char* backend);

// In place: the number of the CUDA device.
int reticle_client_options_set_device(reticle_client_options* options, int32_t device);

// In place: how many threads the CPU uses, up to 1,024. The default, 0, is one for each core, or
// OMP_NUM_THREADS if that is less.
int reticle_client_options_set_threads(reticle_client_options* options, int32_t threads);

// In place: one of the engine's limits, such as "sets_per_session". The error for an unknown name
// lists them.
int reticle_client_options_set_limit(reticle_client_options* options, const char* name,
                                     int64_t value);

// A client of the pool, if there is a target, and otherwise of a new engine in this process. Both
// give the same bits. It connects to nothing until a session is opened.
int reticle_client_create(const reticle_client_options* options, reticle_client** client);

// Makes a client that computes in this process, whatever the target.
int reticle_client_create_in_place(const reticle_client_options* options, reticle_client** client);

// Makes a client that only uses a pool. With no target, its sessions fail to open.
int reticle_client_create_remote(const reticle_client_options* options, reticle_client** client);

void reticle_client_destroy(reticle_client* client);

// Asks each node about itself, once. The facts are "nodes", and for node 0 "0.address", "0.code"
// and "0.message"; if it answered, also "0.node.backend", "0.session_count" and more.
int reticle_client_survey(const reticle_client* client, reticle_info** info);

// ---- Sets

// Copies `count` reticles. Each pixel transmits its value over `full_scale`, which is usually 1,
// rounded to float32, and that must be finite. RETICLE_UINT8 stays compact all the way.
int reticle_set_create(int32_t count, int32_t height, int32_t width, int type, int order,
                       double full_scale, const void* pixels, size_t bytes, reticle_set** set);

// Fills `pixels` with one reticle, the same every time. It is called as the set is made and
// whenever a node lacks the set, on the thread that is calling the library.
typedef int (*reticle_load)(void* state, int32_t index, void* pixels, size_t bytes);

// Frees a loader's state.
typedef void (*reticle_free_state)(void* state);

// A set that takes no memory here. A session keeps what it has attached, so `state` may be needed
// after the set is destroyed. `free_state`, unless it is NULL, is called once it is not, even if
// this call fails. If `for_session` is not NULL, a set that no node of its pool could hold is
// refused before it is all read.
int reticle_set_create_from_loader(int32_t count, int32_t height, int32_t width, int type,
                                   int order, double full_scale, reticle_load load,
                                   reticle_free_state free_state, void* state,
                                   reticle_session* for_session, reticle_set** set);

// Makes a sparse set, which is hashed, sent and held at the size of its pixels that are not 0, and
// has the bits of the same masks dense. It may be as large as a scene. Under RETICLE_EDGE_ERROR
// only those pixels must stay inside the scene. It cannot be drawn as a layer.
//
// Each of the four lists has `size` elements, one for each pixel, in any sequence. Values at one
// place are added, and then rounded to float32.
int reticle_set_create_sparse(int32_t count, int32_t height, int32_t width, const int32_t* reticles,
                              const int32_t* rows, const int32_t* columns, const double* values,
                              size_t size, reticle_set** set);

// Makes a sparse set of `count` reticles, each of which is 0 but for one patch. A patch's rectangle
// is four numbers: top, left, height and width. The patches follow one another in `pixels`, each an
// image of its own shape, and are read as in reticle_set_create. Whatever lies outside the reticle
// is cut off. If that is not all 0, only a session with RETICLE_EDGE_ZERO attaches the set.
int reticle_set_create_from_patches(int32_t count, int32_t height, int32_t width, int type,
                                    int order, double full_scale, const int32_t* rectangles,
                                    size_t size, const void* pixels, size_t bytes,
                                    reticle_set** set);

void reticle_set_destroy(reticle_set* set);

// The number of reticles, and their shape.
int reticle_set_shape(const reticle_set* set, int32_t* count, int32_t* height, int32_t* width);

// The SHA-256 that names the set's content, of 32 bytes.
int reticle_set_digest(const reticle_set* set, void* digest, size_t bytes);

// Copies one reticle out.
int reticle_set_read(const reticle_set* set, int32_t index, int order, float* pixels, size_t size);

// Makes a builder that awaits `count` reticles, in any sequence.
int reticle_set_builder_create(int32_t count, int32_t height, int32_t width,
                               reticle_set_builder** builder);
void reticle_set_builder_destroy(reticle_set_builder* builder);

// Copies one reticle in, in place of any that it had for `index`.
int reticle_set_builder_put(reticle_set_builder* builder, int32_t index, int type, int order,
                            const void* pixels, size_t bytes);

// An error names a reticle that was never given. The builder keeps its reticles.
int reticle_set_builder_build(const reticle_set_builder* builder, reticle_set** set);

// ---- Sessions

// Makes options that are all at their defaults.
int reticle_session_options_create(reticle_session_options** options);
void reticle_session_options_destroy(reticle_session_options* options);

// The default is RETICLE_EDGE_ERROR.
int reticle_session_options_set_edge(reticle_session_options* options, int edge);

// The default is RETICLE_MISSING_NAN.
int reticle_session_options_set_missing(reticle_session_options* options, int missing);

// Names the job to the pool's operators, in at most 256 bytes of UTF-8.
int reticle_session_options_set_label(reticle_session_options* options, const char* label);

// The default, 0, takes the newest that the first node has. Either way, the session keeps it.
int reticle_session_options_set_numerics_version(reticle_session_options* options,
                                                 uint32_t version);

// Has the session pass over any node that lacks this feature, and those required earlier.
int reticle_session_options_require_feature(reticle_session_options* options, const char* feature);

// Opens a session. All its scenes and stacks have this shape, type and order.
int reticle_session_create(const reticle_client* client, int32_t height, int32_t width, int type,
                           int order, const reticle_session_options* options,
                           reticle_session** session);

// Frees its scene and sets, and forgets any frames not yet collected.
void reticle_session_destroy(reticle_session* session);

// Gives the session a set, and the set an id, which any other session refuses. It is
// uploaded unless the node already has it. Each attach counts against the limit "sets_per_session".
int reticle_session_attach(reticle_session* session, const reticle_set* set, uint32_t* set_id);

// Has the node make `count` reticles by turning and resizing `pattern`, a set of one. Reticle k is
// at 360 k / count degrees; with a count of 0 none is stored, and samples give angles. A height and
// a width of 0 are the pattern's.
int reticle_session_attach_template(reticle_session* session, const reticle_set* pattern,
                                    int32_t count, int32_t height, int32_t width, int interpolation,
                                    uint32_t* set_id);

// Undoes one attach. Frames already submitted still get their answers.
int reticle_session_release(reticle_session* session, uint32_t set_id);

// The facts are "address", "moves", "node.backend", "node.limits.samples_per_frame" and more.
// "frames_on" counts the addresses that have answered frames, and "frames_on.0.address" and
// "frames_on.0.frames" are the first of them.
int reticle_session_status(reticle_session* session, reticle_info** info);

// ---- Samples

// Makes samples with no masks. One handle can serve every frame.
int reticle_samples_create(reticle_samples** samples);
void reticle_samples_destroy(reticle_samples* samples);

// `count` reticles in a row from `first`, wrapping at the end of the set. Like the next two, it
// replaces the masks and puts them all at the centre of the scene.
int reticle_samples_set_spin(reticle_samples* samples, uint32_t set_id, int32_t first,
                             int32_t count);

// Any reticles of the set.
int reticle_samples_set_indices(reticle_samples* samples, uint32_t set_id, const int32_t* indices,
                                size_t count);

// A template at any angles, in degrees, counter-clockwise as it is displayed.
int reticle_samples_set_angles(reticle_samples* samples, uint32_t set_id, const double* degrees,
                               size_t count);

// Moves the masks `dx` pixels right and `dy` up from the centre, whole or not. There is an offset
// for each mask, or one for them all.
int reticle_samples_set_offsets(reticle_samples* samples, const double* dx, const double* dy,
                                size_t count);

// Gives each frame of a stack an offset of its own, which is added to every mask's. A frame's
// radiances then have the bits of that frame sent alone with those sums. Such samples serve only
// stacks of `frames` frames, on the host or on a GPU, until that is set to 0 or the masks are
// replaced.
int reticle_samples_set_frame_offsets(reticle_samples* samples, const double* dx, const double* dy,
                                      size_t frames);

// ---- Frames

// Makes options with no layers and no promise.
int reticle_scene_options_create(reticle_scene_options** options);
void reticle_scene_options_destroy(reticle_scene_options* options);

// Puts them back as they were made.
int reticle_scene_options_clear(reticle_scene_options* options);

// Makes the scene all zeros, to draw layers over. Its pixels must then be NULL, of 0 bytes.
int reticle_scene_options_set_dark(reticle_scene_options* options);

// Draws image `index` of an attached set over the scene, after the layers added earlier. It lies
// where a reticle of its shape would at that offset, and is turned by `degrees` and magnified about
// its own centre. docs/layers.md defines it.
int reticle_scene_options_add_layer(reticle_scene_options* options, uint32_t set_id, int32_t index,
                                    double dx, double dy, double degrees, double scale, double gain,
                                    int mode);

// Promises that outside these rectangles the scene equals that of the session's previous call,
// which saves a search. Each is four numbers: top, left, height and width. None means no change. If
// the promise is false, the radiances may be those of older pixels, until a call that makes none.
int reticle_scene_options_set_changes(reticle_scene_options* options, const int32_t* rectangles,
                                      size_t size);

// Computes a radiance for each sample.
int reticle_session_process(reticle_session* session, const void* pixels, size_t bytes,
                            const reticle_scene_options* options, const reticle_samples* samples,
                            double* radiances, size_t count);

// Sends a frame, for a caller whose next scene does not wait on this answer. If the call fails,
// there is nothing to collect. In place, it does the computing.
int reticle_session_submit(reticle_session* session, const void* pixels, size_t bytes,
                           const reticle_scene_options* options, const reticle_samples* samples);

// Waits for the radiances of the oldest frame not yet collected. After a wrong argument,
// RETICLE_CANCELLED or RETICLE_RESOURCE_EXHAUSTED, that frame is still to be collected.
int reticle_session_collect(reticle_session* session, double* radiances, size_t count);

// How many frames are still to be collected, and how many radiances the oldest has.
int reticle_session_uncollected(reticle_session* session, size_t* frames, size_t* radiances);

// Gives the scene with its layers drawn, in the session's order, just as samples would read it.
int reticle_session_compose(reticle_session* session, const void* pixels, size_t bytes,
                            const reticle_scene_options* options, double* composed, size_t size);

// ---- Stacks

// Many frames under the same samples, many times as fast as one by one, with the same bits. In
// either order, frame f's radiance for sample s is at f * samples + s. The session's scene, and any
// frames not yet collected, stay as they were.
int reticle_session_process_stack(reticle_session* session, int64_t frames, const void* pixels,
                                  size_t bytes, const reticle_samples* samples, double* radiances,
                                  size_t count);

// Frames anywhere in `memory`, which must outlive the stack. The first pixel is `offset` bytes into
// it. The last two axes are the rows and the columns, and of any before them the last is the
// fastest through the frames. Strides are in bytes, and may be negative or 0.
int reticle_stack_create_strided(const void* memory, size_t bytes, int64_t offset,
                                 const int64_t* lengths, const int64_t* strides, size_t axes,
                                 reticle_stack** stack);

// Fills `pixels` with `frames` frames from `first`, in the session's type and order. It is called
// for each block in turn, perhaps on another thread, while the block before is being computed.
typedef int (*reticle_read_frames)(void* state, int64_t first, int64_t frames, void* pixels,
                                   size_t bytes);

// Frames that are read as they are needed, and so may be larger than memory.
int reticle_stack_create_from_reader(int64_t frames, reticle_read_frames read, void* state,
                                     reticle_stack** stack);

void reticle_stack_destroy(reticle_stack* stack);

// Takes the radiances of `frames` frames from `first`. It gets every frame in turn, on the calling
// thread, and so can show progress.
typedef int (*reticle_take_rows)(void* state, int64_t first, int64_t frames,
                                 const double* radiances, size_t count);

// Like reticle_session_process_stack, but the radiances go to `take` as they come.
int reticle_session_stream_stack(reticle_session* session, const reticle_stack* stack,
                                 const reticle_samples* samples, reticle_take_rows take,
                                 void* state);

// ---- The adjoint

// The transpose of reticle_session_process: the sum of each sample's reticle, times its weight,
// laid where the sample reads. Each of the `rows` rows has a finite weight for every sample, and
// gives an image of the session's shape and order, with the bits that it would have alone. In
// either order, row r's weight for sample s is at r * samples + s, as a stack's radiances are.
//
// `images` must not overlap `weights`, and bad input leaves it as it was. The samples cannot have
// frame offsets. The session's scene, and any frames not yet collected, stay as they were.
int reticle_session_adjoint(reticle_session* session, int64_t rows, const double* weights,
                            size_t count, const reticle_samples* samples, double* images,
                            size_t size);

// ---- Arrays on a GPU

// In these functions, `pixels` and `radiances` are in one GPU's memory, and `stream` is the
// cudaStream_t on which they were last used, or NULL for CUDA's legacy default stream. A call waits
// for the work that is queued there. When it returns, the radiances are ready for any stream.
//
// An engine in this process reads the pixels where they lie. For a pool, or the CPU, they are
// copied a block at a time. It is RETICLE_INVALID_ARGUMENT if they are the host's, on another GPU
// than the engine's, or not aligned for their type.

// Like reticle_set_create.
int reticle_set_create_from_gpu(int32_t count, int32_t height, int32_t width, int type, int order,
                                double full_scale, const void* pixels, size_t bytes, void* stream,
                                reticle_set** set);

// Like reticle_session_process. The scene cannot be dark.
int reticle_session_process_on_gpu(reticle_session* session, const void* pixels, size_t bytes,
                                   const reticle_scene_options* options,
                                   const reticle_samples* samples, double* radiances, size_t count,
                                   void* stream);

// Like reticle_session_process_stack.
int reticle_session_process_stack_on_gpu(reticle_session* session, int64_t frames,
                                         const void* pixels, size_t bytes,
                                         const reticle_samples* samples, double* radiances,
                                         size_t count, void* stream);

// The same for a stack of reticle_stack_create_strided, whose `memory` is the GPU's.
int reticle_session_process_strided_on_gpu(reticle_session* session, const reticle_stack* stack,
                                           const reticle_samples* samples, double* radiances,
                                           size_t count, void* stream);

// Like reticle_session_adjoint, with `weights` and `images` in the place of pixels and radiances.
// There must be at least one sample. Column-major images are put in that order by way of the host,
// so row-major ones come sooner.
int reticle_session_adjoint_on_gpu(reticle_session* session, int64_t rows, const double* weights,
                                   size_t count, const reticle_samples* samples, double* images,
                                   size_t size, void* stream);

// ---- Facts

// Frees the facts, and so the strings that were given out for them.
void reticle_info_destroy(reticle_info* info);

// How many facts there are.
int reticle_info_size(const reticle_info* info, size_t* size);

// The name of one of them.
int reticle_info_name(const reticle_info* info, size_t index, const char** name);

// Any fact, as text.
int reticle_info_text(const reticle_info* info, const char* name, const char** text);

// A fact that is a number. Times are in seconds, and sizes in bytes.
int reticle_info_number(const reticle_info* info, const char* name, double* number);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#endif  // RETICLE_C_H_
