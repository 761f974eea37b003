# hutch itself knows the candidates. Its status is 1 where file names are wanted.

function __hutch_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    $program --complete $words "$typed" 2>/dev/null
end

complete -c hutch -f -a '(__hutch_complete)'
complete -c hutch -F -n 'not __hutch_complete >/dev/null'
