package ssh

import (
	"regexp"
	"strings"
)

// launcher is all that the login shell ever parses. It means the same to sh, fish and tcsh.
// The command itself follows as one line of standard input, and read takes no byte beyond it.
// An earlier line is a password that sudo did not ask for. In another locale, bash's read loses bytes.
const launcher = `sh -c 'export LC_ALL=C; while IFS= read -r c; do case $c in "` + commandMarker + `"*) eval "$c"; exit;; esac; done'`

const commandMarker = ": slipway;"

// startMarker separates a command's output from whatever login scripts printed before it.
// The rest of its line is the command's process group.
const startMarker = "--slipway-start--"

// preamble gives every command the same surroundings, and puts a newline in $N for scriptLine.
const preamble = commandMarker + `export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin; ` +
	`umask 022; cd /; N=$(printf '\n_'); N=${N%_}; read -r G G G G G _ </proc/self/stat; echo "` + startMarker + `$G"; exec `

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// quote writes args as a line that can be pasted into a POSIX shell.
func quote(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if !plainWord.MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// scriptLine is what launcher reads. Every newline in quote's result lies inside single quotes.
func scriptLine(args []string) string {
	return preamble + strings.ReplaceAll(quote(args), "\n", `'"$N"'`) + "\n"
}
