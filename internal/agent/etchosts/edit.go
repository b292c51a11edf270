package etchosts

import (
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

// withEntries returns content in which each name resolves to its address and to nothing else.
func withEntries(content string, entries ...Entry) string {
	var unplaced, names []string
	for _, entry := range entries {
		unplaced, names = append(unplaced, entry.Address.String()+" "+entry.Name+ownSuffix+"\n"), append(names, entry.Name)
	}
	// An unterminated last line stays last, so that it needs no newline from us.
	end := strings.LastIndexByte(content, '\n') + 1
	var out strings.Builder
	for line := range strings.Lines(content[:end]) {
		if i := slices.Index(unplaced, line); i >= 0 {
			out.WriteString(line)
			unplaced = slices.Delete(unplaced, i, i+1)
			continue
		}
		out.WriteString(hide(original(line), names))
	}
	// At the end, they do not change what an address resolves back to.
	return out.String() + strings.Join(unplaced, "") + hide(original(content[end:]), names)
}

// withoutEntry undoes withEntries.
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

// hide comments line out if it maps one of names, and restates the other names it maps.
func hide(line string, names []string) string {
	mapping, _, _ := strings.Cut(line, "#")
	fields := strings.Fields(mapping)
	if len(fields) < 2 {
		return line
	}
	others := slices.DeleteFunc(slices.Clone(fields[1:]), func(alias string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSuffix(alias, "."), name) })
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
