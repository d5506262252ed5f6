classdef ReticleSession < handle
    % RETICLESESSION  One simulation's scene and masks, for a frame at a time.
    %
    %   S = RETICLESESSION([ROWS COLUMNS], NAME, VALUE, ...) takes the options of reticle_apply,
    %   less dx and dy, and 'class': 'double' (the default), 'single', or a class of integers
    %   of up to 32 bits.
    %
    %   SET = S.attach(MASKS)               MASKS is row x column x mask; see also 'full_scale'.
    %   SET = S.attach(PICTURE, 'count', N) N turns of a picture; also 'size' and 'interpolation'.
    %   R = S.process(SCENE, SET, ...)      A row of radiances.
    %   S.submit(SCENE, SET, ...)           Sends a frame, whose row R = S.collect() gives later.
    %   R = S.process_stack(FRAMES, SET, ...)   R(frame, sample), many times as fast.
    %   IMAGES = S.adjoint(WEIGHTS, SET, ...)   The transpose: an image for each row of WEIGHTS.
    %   PIXELS = S.compose(SCENE, LAYERS)   The scene with the layers drawn.
    %   S.release(SET), S.uncollected(), S.status(), delete(S)
    %
    %   A frame samples the whole set, unless it has 'indices' (from 1) or, for a picture, 'angles'
    %   in degrees. 'dx' and 'dy' move the masks. 'layers' is a struct array with the field set, and
    %   any of index, dx, dy, angle, scale, gain and mode; SCENE may then be [], for darkness.
    %
    %   See also reticle_apply, reticle_adjoint.

    % The number means nothing in another process, so it is not saved. It is not private, since
    % after `clear functions` Octave would deny these methods access to it.
    properties (Hidden, Transient)
        number = 0
    end

    methods

        function self = ReticleSession(varargin)
            if nargin == 0
                error('reticle:INVALID_ARGUMENT', 'give the size: ReticleSession([rows columns])');
            end
            self.number = reticle_session_mex('open', varargin{:});
        end

        function delete(self)
            if self.number > 0
                reticle_session_mex('close', self.number);
                self.number = 0;
            end
        end

        function attached = attach(self, varargin)
            attached = reticle_session_mex('attach', self.number, varargin{:});
        end

        function release(self, varargin)
            reticle_session_mex('release', self.number, varargin{:});
        end

        function radiances = process(self, varargin)
            radiances = reticle_session_mex('process', self.number, varargin{:});
        end

        function submit(self, varargin)
            reticle_session_mex('submit', self.number, varargin{:});
        end

        function radiances = collect(self)
            radiances = reticle_session_mex('collect', self.number);
        end

        function frames = uncollected(self)
            frames = reticle_session_mex('uncollected', self.number);
        end

        function radiances = process_stack(self, varargin)
            radiances = reticle_session_mex('process_stack', self.number, varargin{:});
        end

        function images = adjoint(self, varargin)
            images = reticle_session_mex('adjoint', self.number, varargin{:});
        end

        function pixels = compose(self, varargin)
            pixels = reticle_session_mex('compose', self.number, varargin{:});
        end

        function facts = status(self)
            facts = struct();
            for fact = reticle_session_mex('status', self.number)
                path = strsplit(fact{1}, '.');
                if ~strcmp(path{1}, 'frames_on')
                    facts = setfield(facts, path{:}, fact{2});
                elseif isscalar(path)  % The count comes before the entries.
                    facts.frames_on = struct('address', {}, 'frames', {});
                else
                    facts.frames_on(str2double(path{2}) + 1).(path{3}) = fact{2};
                end
            end
        end

    end
end
