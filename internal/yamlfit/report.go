// Package yamlfit reads YAML as people write it and fits it to a Go type, giving a tree in
// canonical spelling whose nodes keep their lines. Its messages never quote a value, since any
// value may be a secret.
package yamlfit

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one finding. Line is 0 when it concerns the whole file.
type Problem struct {
	Line int
	Text string
}

// Report collects the findings for one file.
type Report struct {
	Errors   []Problem
	Warnings []Problem
	rejected map[string]bool
}

// Errorf records a reason to refuse the file.
func (r *Report) Errorf(line int, format string, args ...any) {
	r.Errors = append(r.Errors, Problem{line, fmt.Sprintf(format, args...)})
}

// Warnf records something that was ignored or looks mistaken.
func (r *Report) Warnf(line int, format string, args ...any) {
	r.Warnings = append(r.Warnings, Problem{line, fmt.Sprintf(format, args...)})
}

// Rejected says whether the value at a path such as "spec.hosts[].roles", or one around it, was
// left out for an error. Calling it missing as well would mislead.
func (r *Report) Rejected(path string) bool {
	for !r.rejected[path] {
		end := strings.LastIndexAny(path, ".[")
		if end < 0 {
			return false
		}
		path = path[:end]
	}
	return true
}

func (r *Report) reject(line int, path, cause string) {
	if r.rejected == nil {
		r.rejected = map[string]bool{}
	}
	r.rejected[path] = true
	r.Errorf(line, "%s %s", path, cause)
}

// Fold gives the form in which names are compared.
func Fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Suggest returns `; did you mean "name"?` for the nearest name, or "" when none is near.
func Suggest(word string, names []string) string {
	word = Fold(word)
	suggestion, best := "", min(max(2, len(word)/2), 8)+1
	for _, name := range names {
		if max(len(word)-len(name), len(name)-len(word)) >= best {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, Fold(name)); distance < best {
			suggestion, best = fmt.Sprintf("; did you mean %q?", name), distance
		}
	}
	return suggestion
}
