package ssh

import (
	"regexp"
	"strings"
)

// launcher is all that the login shell ever parses. It means the same to sh, fish and tcsh.
// The command itself follows as one line of standard input, and read takes no byte beyond it.
const launcher = `sh -c 'IFS= read -r c && eval "$c"'`

// startMarker separates a command's output from whatever login scripts printed before it.
const startMarker = "--slipway-start--"

// preamble gives every command the same surroundings, and puts a newline in $N for scriptLine.
const preamble = `export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin; ` +
	`umask 022; cd /; N=$(printf '\n_'); N=${N%_}; printf %s ` + startMarker + `; exec `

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
