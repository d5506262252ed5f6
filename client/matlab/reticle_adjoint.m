% RETICLE_ADJOINT  The sum of the masks, each times its weight: the transpose of reticle_apply.
%
%   IMAGES = RETICLE_ADJOINT(WEIGHTS, MASKS) takes WEIGHTS(frame, mask), in the shape that
%   reticle_apply gives, and MASKS of row x column x mask. It gives IMAGES of row x column x frame,
%   as double. One frame's weights may also be a column. Every weight must be finite.
%
%   IMAGES = RETICLE_ADJOINT(..., NAME, VALUE) takes the options of reticle_apply, and this one:
%
%     size           [ROWS COLUMNS] of the images, if that is not the masks' size.
%
%   See also reticle_apply, ReticleSession, reticle_build.

function images = reticle_adjoint(varargin) %#ok<STOUT>
    % The MEX file takes this one's place once it is built.
    error('reticle:FAILED_PRECONDITION', 'reticle_adjoint is not built; run reticle_build');
end
