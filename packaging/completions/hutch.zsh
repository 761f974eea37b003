#compdef hutch
# hutch itself knows the candidates. Its status is 1 where file names are wanted.

local found
local -a candidates
if found=$(${(Q)words[1]/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null); then
    candidates=(${${${(f)found}/$'\t'/:}%:})
    _describe hutch candidates
else
    compset -P '--[^=]#='
    _files
fi
