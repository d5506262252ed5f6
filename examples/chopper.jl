# A point source crosses a spinning chopper wheel, as in chopper.cc, through ccall. It uses the
# nodes in RETICLE_TARGET, or with none, computes in this process.
#
#   julia chopper.jl /opt/reticle/lib/libreticle.so

const lib = get(ARGS, 1, "libreticle.so.1")
const Handle = Ptr{Cvoid}

# These constants are those of <reticle/c.h>.
const FLOAT32 = 103
const COLUMN_MAJOR = 112
const AREA = 144

function check(code::Cint)::Nothing
    code == 0 || error(unsafe_string(@ccall lib.reticle_error_message()::Cstring))
    return nothing
end

function open_session(height::Int, width::Int)::Handle
    client, session = Ref{Handle}(), Ref{Handle}()
    check(@ccall lib.reticle_client_create(C_NULL::Handle, client::Ref{Handle})::Cint)
    code = @ccall lib.reticle_session_create(
        client[]::Handle, height::Int32, width::Int32, FLOAT32::Cint, COLUMN_MAJOR::Cint,
        C_NULL::Handle, session::Ref{Handle})::Cint
    @ccall lib.reticle_client_destroy(client[]::Handle)::Cvoid  # The session keeps what it needs.
    check(code)
    return session[]
end

function attach_template(session::Handle, picture::Matrix{Float32}, count::Int)::UInt32
    pattern, id = Ref{Handle}(), Ref{UInt32}()
    check(@ccall lib.reticle_set_create(
        1::Int32, size(picture, 1)::Int32, size(picture, 2)::Int32, FLOAT32::Cint,
        COLUMN_MAJOR::Cint, 1::Cdouble, picture::Ptr{Cvoid}, sizeof(picture)::Csize_t,
        pattern::Ref{Handle})::Cint)
    code = @ccall lib.reticle_session_attach_template(
        session::Handle, pattern[]::Handle, count::Int32, 0::Int32, 0::Int32, AREA::Cint,
        id::Ref{UInt32})::Cint
    @ccall lib.reticle_set_destroy(pattern[]::Handle)::Cvoid
    check(code)
    return id[]
end

# `first` counts from 0, as in C.
function spin(session::Handle, scene::Matrix{Float32}, set::UInt32, first::Int, count::Int)
    samples, radiances = Ref{Handle}(), Vector{Float64}(undef, count)
    check(@ccall lib.reticle_samples_create(samples::Ref{Handle})::Cint)
    try
        check(@ccall lib.reticle_samples_set_spin(
            samples[]::Handle, set::UInt32, first::Int32, count::Int32)::Cint)
        check(@ccall lib.reticle_session_process(
            session::Handle, scene::Ptr{Cvoid}, sizeof(scene)::Csize_t, C_NULL::Handle,
            samples[]::Handle, radiances::Ptr{Cdouble}, count::Csize_t)::Cint)
    finally
        @ccall lib.reticle_samples_destroy(samples[]::Handle)::Cvoid
    end
    return radiances
end

# Two open blades near the hub, four further out, and eight at the rim.
function is_open(x::Float64, y::Float64, side::Int)::Bool
    ring = floor(Int, hypot(x, y) * 6 / side)
    return ring < 3 && sin((2 << ring) * atan(y, x)) > 0
end

function main(; side::Int = 256, frames::Int = 500, samples::Int = 40, rotations::Int = 100)
    centre = (side + 1) / 2
    picture = Float32[is_open(column - centre, centre - row, side) for row in 1:side, column in 1:side]
    session = open_session(side, side)
    wheel = attach_template(session, picture, rotations)
    for frame in 0:frames-1
        scene = zeros(Float32, side, side)
        scene[side÷2-9, frame*side÷frames+1] = 1
        radiances = spin(session, scene, wheel, frame * samples % rotations, samples)
        frame % 40 == 10 || continue
        println("frame ", lpad(frame, 3), "  ", join(r > 0.5 ? '#' : '_' for r in radiances))
    end
    @ccall lib.reticle_session_destroy(session::Handle)::Cvoid
end

main()
