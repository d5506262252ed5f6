"""Writes a C program that calls every function of the header rightly, and then with each argument
wrong in turn. A function that is added to the header is covered, or has no value here and fails."""

import re

PRELUDE = """
#include "checks.h"

static reticle_client_options* client_options;
static reticle_client* client;
static reticle_set* set;
static reticle_set_builder* set_builder;
static reticle_session_options* session_options;
static reticle_session* session;
static reticle_samples* samples;
static reticle_scene_options* scene_options;
static reticle_stack* stack;
static reticle_info* info;
static uint32_t id;
static float pixels[4];
static double doubles[4], weights[1];
static int32_t integers[4], whole[] = {0, 0, 2, 2};
static int64_t lengths[] = {2, 2}, strides[] = {8, 4};
static size_t sizes[1];
static char digest[32];
static const char* text;

#pragma GCC diagnostic ignored "-Wunused-parameter"
static int on_retry(void* s, const char* a, int c, const char* m) { return 0; }
static int load(void* s, int32_t i, void* p, size_t b) { return !memset(p, 0, b); }
static int read_frames(void* s, int64_t f, int64_t n, void* p, size_t b) { return 0; }
static int take_rows(void* s, int64_t f, int64_t n, const double* r, size_t c) { return 0; }

static void begin(void) {
  OK(reticle_client_options_create(&client_options));
  OK(reticle_client_options_set_backend(client_options, "cpu"));
  OK(reticle_client_create(client_options, &client));
  OK(reticle_set_create(1, 2, 2, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1, pixels, 16, &set));
  OK(reticle_set_builder_create(1, 2, 2, &set_builder));
  OK(reticle_set_builder_put(set_builder, 0, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, pixels, 16));
  OK(reticle_session_options_create(&session_options));
  OK(reticle_session_create(client, 2, 2, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, NULL, &session));
  OK(reticle_session_attach(session, set, &id));
  OK(reticle_samples_create(&samples));
  OK(reticle_samples_set_spin(samples, id, 0, 1));
  OK(reticle_session_submit(session, pixels, 16, NULL, samples));
  OK(reticle_scene_options_create(&scene_options));
  OK(reticle_stack_create_strided(pixels, 16, 0, lengths, strides, 2, &stack));
  OK(reticle_session_status(session, &info));
}
"""

BY_TYPE = {
    "int32_t*": "integers",
    "const int32_t*": "integers",
    "uint32_t*": "&id",
    "size_t*": "sizes",
    "float*": "pixels",
    "double*": "doubles",
    "const double*": "doubles",
    "const char*": '"cpu"',
    "const char**": "&text",
    "double": "1",
    "reticle_on_retry": "on_retry",
    "reticle_load": "load",
    "reticle_free_state": "NULL",
    "reticle_read_frames": "read_frames",
    "reticle_take_rows": "take_rows",
}
BY_NAME = {
    **dict.fromkeys(["count", "frames", "rows", "threads", "value", "insecure"], "1"),
    **dict.fromkeys(["index", "first", "offset", "device", "version"], "0"),
    **dict.fromkeys(["height", "width", "axes"], "2"),
    **dict.fromkeys(["pixels", "memory"], "pixels"),
    **{name: name for name in ["lengths", "strides", "digest"]},
    "set_id": "id",
    "bytes": "16",
    "size": "4",
    "state": "NULL",
    "stream": "NULL",
    "name": '"moves"',
    "type": "RETICLE_FLOAT32",
    "order": "RETICLE_ROW_MAJOR",
    "edge": "RETICLE_EDGE_ZERO",
    "missing": "RETICLE_MISSING_SKIP",
    "interpolation": "RETICLE_AREA",
    "mode": "RETICLE_ADD",
}
BY_FUNCTION = {
    ("reticle_set_digest", "bytes"): "32",
    ("reticle_client_options_set_limit", "name"): '"sets_per_session"',
    ("reticle_set_create_from_patches", "rectangles"): "whole",
    ("reticle_session_adjoint", "weights"): "weights",
    ("reticle_session_adjoint_on_gpu", "weights"): "weights",
}
# Any number of elements will do for these, so a wrong one is one that no memory holds.
LISTS = ("reticle_samples_set_indices", "reticle_samples_set_angles")
LISTS += ("reticle_stack_create_strided", "reticle_set_create_sparse")
LISTS += ("reticle_samples_set_frame_offsets",)


def prototypes(header):
    """Each function's result, name, and the types and names of its parameters."""
    found = re.findall(r"^(int|void|const char\*) (reticle_\w+)\((.*?)\);", header, re.M | re.S)
    assert len(found) == len(re.findall(r"^[^/\n]*\breticle_\w+\(", header, re.M))
    for result, name, listed in found:
        words = [parameter.split() for parameter in listed.split(",") if parameter != "void"]
        yield result, name, [(" ".join(each[:-1]), each[-1]) for each in words]


def right_value(function, kind, name):
    if kind.startswith("reticle_") and kind.endswith("**"):
        return "&made"
    if handle := re.fullmatch(r"(?:const )?reticle_(\w+)\*", kind):
        return handle[1]
    if (function, name) in BY_FUNCTION:
        return BY_FUNCTION[function, name]
    if (kind, name) == ("const char*", "name") or kind not in BY_TYPE:
        return BY_NAME[name]
    return BY_TYPE[kind]


def wrong_values(function, kind, name, right):
    is_optional = name in ("state", "stream", "free_state", "for_session") or (
        name == "options" and kind.startswith("const")
    )
    if kind.endswith("*") or kind.startswith("reticle_"):
        return [] if is_optional else ["NULL"]
    if kind == "size_t":
        return ["SIZE_MAX"] + ([] if function in LISTS or name == "index" else [f"{right} + 1"])
    if kind == "int":
        return ["0", "RETICLE_NEAREST" if name != "interpolation" else "RETICLE_UINT8"]
    return ["-1"] if name in ("count", "height", "width", "frames", "rows", "threads") else []


def sweep(header):
    """The program prints how many wrong calls were refused."""
    functions = list(prototypes(header))
    destroyers = [name for _, name, _ in functions if name.endswith("_destroy")]
    handles = [name.removeprefix("reticle_").removesuffix("_destroy") for name in destroyers]
    lines = [PRELUDE, "static void end(void) {"]
    lines += [f"{name}({handle});" for name, handle in zip(destroyers, handles, strict=True)]
    lines += ["}", "int main(void) {", "int refused = 0;"]
    lines += [f"{name}(NULL);" for name in destroyers]
    for result, function, parameters in functions:
        if result != "int":
            continue
        right = [right_value(function, *parameter) for parameter in parameters]
        makes = parameters[-1][0].removesuffix("**") if right[-1] == "&made" else None
        lines += ["{", "begin();", f"{makes}* made;" if makes else ""]
        for i, (kind, name) in enumerate(parameters):
            for wrong in wrong_values(function, kind, name, right[i]):
                call = f"{function}({', '.join([*right[:i], wrong, *right[i + 1 :]])})"
                watched = makes and i < len(right) - 1
                lines.append("made = (void*)&id;" if watched else "")
                code = "RETICLE_INVALID_ARGUMENT"
                if wrong == "SIZE_MAX" and name != "index":
                    lines.append(f"REQUIRE({call} != RETICLE_OK);")
                else:
                    words = "is NULL" if wrong == "NULL" else ""
                    lines.append(f'FAILS({call}, {code}, "{words}");')
                lines += ["REQUIRE(made == NULL);" if watched else "", "++refused;"]
        # After all those, the handles still work.
        call = f"{function}({', '.join(right)})"
        if function.endswith("_gpu"):  # The pixels are the host's, and there may be no GPU at all.
            said = (
                'strstr(reticle_error_message(), "GPU") || strstr(reticle_error_message(), "CUDA")'
            )
            lines.append(f"REQUIRE({call} != RETICLE_OK && ({said}));")
        else:
            lines.append(f"OK({call});")
        lines += [f"{makes}_destroy(made);" if makes else "", "end();", "}"]
    return "\n".join([*lines, 'printf("%d\\n", refused);', "return 0;", "}", ""])
