#compdef hookscope
# Commands and options are read from the program's own help, so they are never out of date.

local -a verbs chosen
verbs=(${(f)"$($words[1] --help 2>/dev/null | sed -n '/^S[Uu][Bb]/,$s/^  \([a-z][a-z-]*\)  */\1:/p')"})
(( CURRENT > 2 && ${verbs[(I)${(b)words[2]}:*]} )) && chosen=($words[2])
if [[ $words[CURRENT-1] == --for ]]; then
  compadd torch paddle
elif [[ $PREFIX == -* ]]; then
  compadd -- ${(fu)"$($words[1] $chosen --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+')"}
else
  (( CURRENT == 2 )) && _describe command verbs
  _files
fi
