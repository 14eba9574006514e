# complete.zsh FOLDER LINE prints what a zsh with that folder's functions offers for the line.
# Completion needs a terminal, so the line is typed into a second zsh, which notes every match.
zmodload zsh/zpty
matches=$(mktemp)
setup='
  fpath=($FOLDER $fpath)
  autoload compinit && compinit -uD
  compadd() {
    local -a found
    (( ${@[(I)-[OAD]]} )) || { builtin compadd -O found "$@"; print -rl -- $found >>$MATCHES }
    builtin compadd "$@"
  }
  finish() { exit }
  comppostfuncs=(finish)'
export FOLDER=$1 MATCHES=$matches SETUP=$setup
zpty shell zsh -fi
zpty -w shell 'eval $SETUP'
zpty -wn shell $2$'\t'
zpty -r shell >/dev/null
cat $matches
rm $matches
