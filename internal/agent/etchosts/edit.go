package etchosts

import (
	"net/netip"
	"slices"
	"strings"
)

const (
	// ownSuffix ends every line that we add.
	ownSuffix = " # managed by slipway"
	// hiddenPrefix comments out someone else's line for our name. Coming first would not be
	// enough to win: resolvers collect every match and sort the addresses by their own rules.
	hiddenPrefix = "#hidden by slipway# "
)

// withEntry returns content in which name resolves to addr and to nothing else.
func withEntry(content, name string, addr netip.Addr) string {
	entry := addr.String() + " " + name + ownSuffix + "\n"
	// An unterminated last line stays last, so that it needs no newline from us.
	end := strings.LastIndexByte(content, '\n') + 1
	var out strings.Builder
	placed := false
	for line := range strings.Lines(content[:end]) {
		if line == entry && !placed {
			out.WriteString(entry)
			placed = true
			continue
		}
		out.WriteString(hide(original(line), name))
	}
	if !placed {
		out.WriteString(entry) // At the end, it does not change what addr resolves back to.
	}
	return out.String() + hide(original(content[end:]), name)
}

// withoutEntry undoes withEntry.
func withoutEntry(content string) string {
	var out strings.Builder
	for line := range strings.Lines(content) {
		out.WriteString(original(line))
	}
	return out.String()
}

// original returns what line was before we edited the file: nothing, if we added it.
func original(line string) string {
	for strings.HasPrefix(line, hiddenPrefix) {
		line = line[len(hiddenPrefix):]
	}
	if strings.HasSuffix(strings.TrimRight(line, "\r\n"), ownSuffix) {
		return ""
	}
	return line
}

// hide comments line out if it maps name, and restates the other names it maps.
func hide(line, name string) string {
	mapping, _, _ := strings.Cut(line, "#")
	fields := strings.Fields(mapping)
	if len(fields) < 2 {
		return line
	}
	others := slices.DeleteFunc(slices.Clone(fields[1:]), func(alias string) bool {
		return strings.EqualFold(strings.TrimSuffix(alias, "."), name)
	})
	switch len(others) {
	case len(fields) - 1:
		return line
	case 0:
		return hiddenPrefix + line
	default:
		return fields[0] + " " + strings.Join(others, " ") + ownSuffix + "\n" + hiddenPrefix + line
	}
}
