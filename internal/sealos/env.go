package sealos

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Env is K=V items. A later one wins.
type Env []string

// Lookup gives a variable's value.
func (e Env) Lookup(name string) (string, bool) {
	for _, item := range slices.Backward(e) {
		if value, found := strings.CutPrefix(item, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get gives "" for a variable that is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

func (e Env) names() []string {
	names := map[string]bool{}
	for _, item := range e {
		name, _, _ := strings.Cut(item, "=")
		names[name] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// Differing names the variables that are not the same in both.
func (e Env) Differing(other Env) []string {
	return slices.DeleteFunc(slices.Concat(e, other).names(), func(name string) bool {
		ours, set := e.Lookup(name)
		theirs, setThere := other.Lookup(name)
		return ours == theirs && set == setThere
	})
}

var reference = regexp.MustCompile(`\$(?:(\w+)|\{(\w+)\}|\((\w+)\))`)

// Expand fills in a label's $X, ${X} and $(X).
func (e Env) Expand(label string) string {
	return reference.ReplaceAllStringFunc(label, func(found string) string { return e.Get(strings.Trim(found, "${}()")) })
}
