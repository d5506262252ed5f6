function jobs
    % Runs the jobs of reference.cc, and then checks that some mistakes are refused.
    classes = {'uint8', 'uint16', 'single', 'double'};
    names = {'uint8', 'uint16', 'float32', 'float64'};
    for i = 1:4
        show = @(name, values) fprintf('%s %s%s\n', names{i}, name, bits(values));
        run_apply(classes{i}, show);
        run_session(classes{i}, show);
    end
    convert_other_arrays();
    take_weights_of_any_shape();
    make_mistakes();
end

function line = bits(values)
    words = cellstr(upper(num2hex(values(:))));
    line = sprintf(' %s', words{:});
end

function pixels = images(kind, height, width, first, count)
    [row, column, image] = ndgrid(0:height - 1, 0:width - 1, first:first + count - 1);
    pixels = mod(row * 131 + column * 71 + image * 37 + row .* column, 251);
    if strcmp(kind, 'uint16')
        pixels = pixels * 257;
    elseif ~strcmp(kind, 'uint8')
        pixels = pixels / 7;
    end
    pixels = cast(pixels, kind);
end

function weights = sevenths(frames, samples)
    weights = reshape(mod((0:frames * samples - 1) * 5, 13) - 6, samples, frames)' / 7;
end

function some = some_of(pixels)
    % Every 97th pixel, in reading order.
    pixels = permute(pixels(:, :, :), [2 1 3]);
    some = pixels(1:97:end);
end

function run_apply(kind, show)
    frames = images(kind, 70, 150, 0, 9);
    masks = images('double', 66, 140, 20, 5);
    radiances = reticle_apply(frames, masks, 'dx', 2, 'dy', -1);
    assert(isequal(size(radiances), [9 5]));
    show('stack', radiances');
    scan = reticle_apply(reshape(frames, 70, 150, 3, 3), masks, 'dx', 2, 'DY', -1);
    assert(isequal(scan, reshape(radiances, 3, 3, 5)));
    offsets = {'dx', [1 -2.5 30], 'dy', [0 1.25 -3], 'edge', 'zero'};
    show('offsets', reticle_apply(frames(:, :, 1), masks(:, :, [5 1 3]), offsets{:}));

    image = reticle_adjoint(sevenths(1, 3), masks(:, :, [5 1 3]), 'size', [70 150], offsets{:});
    assert(isequal(size(image), [70 150]));
    show('adjoint', some_of(image));
    weights = reshape(sevenths(4, 5), 2, 2, 5);
    sums = reticle_adjoint(weights, masks, 'size', [70 150], 'dx', 2, 'dy', -1);
    assert(isequal(size(sums), [70 150 2 2]));
    show('adjoints', some_of(sums));
end

function run_session(kind, show)
    frames = images(kind, 70, 150, 0, 9);
    scene = frames(:, :, 1);
    session = ReticleSession([70 150], 'class', kind, 'edge', 'zero', 'missing', 'skip');
    masks = session.attach(images('single', 66, 140, 20, 5));
    show('spin', session.process(scene, masks, 'indices', [4 5 1:5]));
    show('stack', session.process_stack(frames, masks, 'dx', 2, 'dy', -1)');
    show('adjoints', some_of(session.adjoint(sevenths(4, 5), masks, 'dx', 2, 'dy', -1)));
    moved = {'indices', [5 1 3], 'dx', [1 -2.5 30], 'dy', [0 1.25 -3]};
    show('adjoint', some_of(session.adjoint(sevenths(1, 3)', masks, moved{:})));
    for frame = 2:4
        session.submit(frames(:, :, frame), masks);
    end
    assert(session.uncollected() == 3);
    for name = {'first', 'second', 'third'}
        show(name{1}, session.collect());
    end
    bytes = session.attach(images('uint8', 66, 140, 30, 2), 'full_scale', 255);
    show('bytes', session.process(scene, bytes));

    picture = images('single', 20, 24, 40, 1);
    wheel = session.attach(picture, 'count', 12, 'size', [33 40], 'interpolation', 'bilinear');
    show('template', session.process(scene, wheel));
    show('angles', session.process(scene, wheel, 'angles', [10.5 -200]));
    session.release(wheel);

    layers = struct('set', {masks, bytes}, 'index', {2, []}, 'dx', {3.5, -20}, 'dy', {-2, 10}, ...
                    'angle', {30, []}, 'scale', {0.5, []}, 'gain', {2, 0.75}, ...
                    'mode', {[], 'occlude'});
    show('layers', session.process(scene, masks, 'layers', layers));
    show('dark', session.process([], masks, 'layers', layers));
    composed = session.compose(scene, layers);
    show('composed', composed(31, 61:80));

    scene(41, 8) = 99;
    show('changed', session.process(scene, masks));
    scene(10, 101) = NaN;  % An integer becomes 0.
    show('missing', session.process(scene, masks));
    facts = session.status();
    assert(facts.moves == 0 && ischar(facts.node.backend));
    assert(strcmp(facts.frames_on.address, facts.address) && facts.frames_on.frames > 0);
    delete(session);
end

function convert_other_arrays()
    frames = cat(3, [1 -2 3; 4 5 -6], [0 1 0; 2 0 0]);
    mask = [1 1 0; 0 0 1];
    for name = {'int8', 'int16', 'int32', 'int64'}
        assert(isequal(reticle_apply(cast(frames, name{1}), logical(mask)), [-7; 1]));
    end
    assert(isequal(reticle_apply(uint32([4294967295 2]), int8([1 -1])), 4294967293));
    session = ReticleSession([2 3], 'class', 'int16');
    assert(isequal(session.process(int16(frames(:, :, 1)), session.attach(mask)), -7));
    delete(session);
    assert(isequal(reticle_apply(sparse(frames(:, :, 1)), sparse(mask)), -7));
    assert(isequal(size(reticle_apply(zeros(2, 3, 0), mask)), [0 1]));
end

function take_weights_of_any_shape()
    masks = reshape(mod((1:48).^2, 11), 2, 4, 3, 2);
    weights = reshape(1:30, 5, 3, 2);
    wanted = reshape(reshape(masks, 8, 6) * weights(:, :)', 2, 4, 5);
    assert(isequal(reticle_adjoint(weights, masks), wanted));
    assert(isequal(reticle_adjoint(int8(weights(:, :)), masks), wanted));
    assert(isequal(reticle_adjoint(squeeze(weights(2, :, :)), masks), wanted(:, :, 2)));
    assert(isequal(reticle_adjoint([2; 3], [1 4]), cat(3, [2 8], [3 12])));
    assert(isequal(size(reticle_adjoint(zeros(0, 6), masks)), [2 4 0]));
end

function fails(call, code, words)
    try
        call();
    catch problem
        assert(strcmp(problem.identifier, ['reticle:' code]), '%s', problem.identifier);
        assert(~isempty(strfind(problem.message, words)), '%s', problem.message);
        return
    end
    error('there was no error about "%s"', words);
end

function make_mistakes()
    wrong = @(call, words) fails(call, 'INVALID_ARGUMENT', words);
    wrong(@() reticle_apply(ones(2)), 'reticle_apply(frames, masks');
    wrong(@() reticle_apply({1}, 1), 'frames must be numeric or logical, not cell');
    wrong(@() reticle_apply(1i, 1), 'frames is complex');
    wrong(@() reticle_apply(1, 1, '%s%n', 1), 'there is no option ''%s%n''');
    wrong(@() reticle_apply(1, 1, 'edge'), 'has no value');
    wrong(@() reticle_apply(ones(2), ones(3)), '3 x 3');
    wrong(@() reticle_apply(1, NaN), 'finite');
    wrong(@() reticle_adjoint(1), 'reticle_adjoint(weights, masks');
    wrong(@() reticle_adjoint([1 2], ones(2, 2, 3)), '2 values along its last axis, but there');
    wrong(@() reticle_adjoint(ones(3, 2), ones(2, 2, 3)), 'pass its transpose');
    wrong(@() reticle_adjoint(NaN, 1), 'finite');
    wrong(@() reticle_adjoint(1, ones(3), 'size', 2), '3 x 3');
    no_pool = {'target', 'unix:nobody', 'retry_budget', 0};
    fails(@() reticle_apply(1, 1, no_pool{:}), 'UNAVAILABLE', 'nobody');

    session = ReticleSession([2 3]);
    masks = session.attach(ones(2, 3, 4));
    wrong(@() session.process(ones(3, 2), masks), 'the scene is 3 x 2');
    wrong(@() session.process(ones(2, 3, 'single'), masks), 'pass double(scene)');
    wrong(@() session.process(ones(2, 3), masks, 'indices', 0), 'counted from 1');
    wrong(@() session.process(ones(2, 3), ones(2, 3)), 'what attach returned');
    wrong(@() session.adjoint(1:8, masks), 'there are 4 samples');
    fails(@() session.collect(), 'FAILED_PRECONDITION', 'collect');
    other = ReticleSession([2 3]);
    wrong(@() other.process(ones(2, 3), masks), 'another session');
    wrong(@() ReticleSession(), 'give the size');
    wrong(@() session.process(ones(2, 3), masks, 'dx', [0 0]), '2 offsets for 4 masks');
    assert(reticle_apply(2, 3, no_pool{:}, 'in_place', true) == 6);
    assert(isequal(session.process(ones(2, 3), masks), [6 6 6 6]));
    delete(other);
    wrong(@() other.uncollected(), 'not open');
    % The first session is left open, for Octave's exit to close.
end
