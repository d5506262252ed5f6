function reticle_build(folder)
    % RETICLE_BUILD  Compiles Reticle's MEX files, against the installation that holds this file.
    %
    %   RETICLE_BUILD puts them beside this file. RETICLE_BUILD(FOLDER) puts them there instead, and
    %   then FOLDER must come before this file's on the path.
    here = fileparts(mfilename('fullpath'));
    if nargin == 0
        folder = here;
    end
    library = fullfile(here, '@matlab_to_libdir@');
    flags = {['-I' fullfile(here, '@matlab_to_includedir@')], ['-L' library], '-lreticle'};
    for name = {'reticle_apply', 'reticle_session_mex'}
        sources = fullfile(here, {[name{1} '.c'], 'arguments.c', 'calls.c'});
        % Both files have the shared functions, and each must use its own.
        linking = ['-Wl,-Bsymbolic,-rpath,' library];
        if exist('OCTAVE_VERSION', 'builtin')
            status = mex('-o', fullfile(folder, name{1}), sources{:}, flags{:}, linking);
        else
            status = mex('-outdir', folder, sources{:}, flags{:}, ['LDFLAGS=$LDFLAGS ' linking]);
        end
        if status ~= 0
            error('reticle:FAILED_PRECONDITION', '%s did not compile', name{1});
        end
    end
end
