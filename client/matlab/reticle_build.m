function reticle_build(folder)
    % RETICLE_BUILD  Compiles Reticle's MEX files, against the installation that holds this file.
    %
    %   RETICLE_BUILD puts them beside this file. RETICLE_BUILD(FOLDER) puts them there instead, and
    %   then FOLDER must come before this file's on the path.
    here = fileparts(mfilename('fullpath'));
    if nargin == 0
        folder = here;
    end
    [~, ~] = mkdir(folder);
    [found, where] = fileattrib(folder);
    if ~found
        error('reticle:FAILED_PRECONDITION', 'the folder %s cannot be made', folder);
    end

    % Octave's mex splits its arguments at spaces. So the sources are copied to a scratch folder,
    % and the library's real path reaches the linker in a response file.
    scratch = tempname();
    mkdir(fullfile(scratch, 'reticle'));
    before = cd(scratch);
    afterwards = onCleanup(@() leave(scratch, before));
    write('reticle/c.h', fileread(fullfile(here, '@matlab_to_includedir@', 'reticle', 'c.h')));
    shared = {'arguments.c', 'calls.c'};
    names = {'reticle_adjoint', 'reticle_apply', 'reticle_session_mex'};
    for file = [shared, {'arguments.h', 'calls.h'}, strcat(names, '.c')]
        write(file{1}, fileread(fullfile(here, file{1})));
    end
    library = regexprep(fullfile(here, '@matlab_to_libdir@'), '([\\"])', '\\$1');
    % Each MEX file contains the shared functions, and -Bsymbolic makes it use its own copy.
    write('linking', sprintf('-Bsymbolic -rpath "%s" -L "%s"', library, library));
    linking = '-Wl,@linking';
    if ~exist('OCTAVE_VERSION', 'builtin')
        linking = ['LDFLAGS=$LDFLAGS ' linking];
    end
    for name = names
        if mex([name{1} '.c'], shared{:}, '-I.', '-lreticle', linking) ~= 0
            error('reticle:FAILED_PRECONDITION', '%s did not compile', name{1});
        end
        [moved, why] = movefile([name{1} '.' mexext()], where.Name, 'f');
        if ~moved
            error('reticle:FAILED_PRECONDITION', 'cannot write in %s: %s', where.Name, why);
        end
    end
end

function write(name, content)
    file = fopen(name, 'w');
    fwrite(file, content);
    fclose(file);
end

function leave(scratch, before)
    delete(fullfile(scratch, 'reticle', 'c.h'));
    rmdir(fullfile(scratch, 'reticle'));
    delete(fullfile(scratch, '*'));
    cd(before);
    rmdir(scratch);
    rehash();
end
