% RETICLE_APPLY  The radiance of every frame under every mask.
%
%   R = RETICLE_APPLY(FRAMES, MASKS) takes arrays of row x column x frame and row x column x mask,
%   and gives R(frame, mask). Either may have more axes: R has those of the frames and then those of
%   the masks. Masks are centred on the frames, and may be smaller.
%
%   R = RETICLE_APPLY(..., NAME, VALUE) takes these options:
%
%     dx, dy         Pixels right and up, whole or not: one for all the masks, or one for each.
%     edge           'error' if a mask leaves the frames, or 'zero' for darkness there.
%     missing        'nan' if a NaN where a mask is not 0 gives NaN, or 'skip' to count it as 0.
%     target         A pool of nodes. With none here or in RETICLE_TARGET, it computes in place.
%     token, label   For a pool: the tenant's token, and the job's name.
%     insecure       If true, the token may leave this host without TLS.
%     timeout, retry_budget      For a pool, in seconds.
%     in_place       If true, it computes in this process whatever the target.
%     backend, device, threads   In place: 'auto', 'cuda' or 'cpu'; which GPU; how many threads.
%
%   See also reticle_adjoint, ReticleSession, reticle_build.

function radiances = reticle_apply(varargin) %#ok<STOUT>
    % The MEX file takes this one's place once it is built.
    error('reticle:FAILED_PRECONDITION', 'reticle_apply is not built; run reticle_build');
end
