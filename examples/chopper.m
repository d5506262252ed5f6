% A point source crosses a spinning chopper wheel, as in chopper.cc. It uses the nodes in
% RETICLE_TARGET, or with none, computes in this process. docs/matlab.md says how to set up.

side = 256;
frames = 500;
samples = 40;
rotations = 100;

% Two open blades near the hub, four further out, and eight at the rim.
[x, y] = meshgrid((1:side) - (side + 1) / 2, (side + 1) / 2 - (1:side));
ring = floor(hypot(x, y) * 6 / side);
picture = ring < 3 & sin(2.^(ring + 1) .* atan2(y, x)) > 0;

session = ReticleSession([side side], 'label', 'chopper');
wheel = session.attach(picture, 'count', rotations);

marks = '_#';
for frame = 0:frames - 1
    scene = zeros(side);
    scene(side / 2 - 9, floor(frame * side / frames) + 1) = 1;
    indices = mod(frame * samples + (0:samples - 1), rotations) + 1;
    radiances = session.process(scene, wheel, 'indices', indices);
    if mod(frame, 40) == 10
        fprintf('frame %3d  %s\n', frame, marks(1 + (radiances > 0.5)));
    end
end
delete(session);
