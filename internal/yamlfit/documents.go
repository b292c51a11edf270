package yamlfit

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// Documents returns the root mapping of each document that is not empty. It returns false when
// the stream is not YAML or is past a limit.
func Documents(data []byte, report *Report) ([]*yaml.Node, bool) {
	roots, err := decode(data)
	if err != nil {
		report.Errors = append(report.Errors, explain(data, err))
		return nil, false
	}
	meter := meter{sizes: map[*yaml.Node]int{}, report: report}
	var mappings []*yaml.Node
	for _, root := range roots {
		if _, ok := meter.measure(root); !ok {
			return nil, false
		}
		switch root = follow(root); {
		case root.Kind == yaml.MappingNode:
			// Even in a document that will be ignored, repeated keys may hide one that matters.
			entries(root, Fold, report)
			mappings = append(mappings, root)
		case !isEmpty(root):
			report.Errorf(root.Line, "a document must be a mapping with a kind, not %s", describe(root))
		}
	}
	return mappings, true
}

func decode(data []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

var (
	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	pastedSpace   = regexp.MustCompile(`^([ -]*|[^#:]*:)\x{a0}`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
)

// explain finds the line of a syntax error. The library names the line where the enclosing block
// starts, or none, so this looks for the shortest run of lines that fails in the same way.
func explain(data []byte, failure error) Problem {
	cause := libraryPrefix.ReplaceAllString(failure.Error(), "")
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	lines := slices.Collect(bytes.Lines(text))
	index := sort.Search(len(lines), func(i int) bool {
		_, err := decode(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == failure.Error()
	})
	if index == len(lines) {
		return Problem{0, "invalid YAML: " + cause}
	}
	// A key that is followed by the wrong space may fail only on the next line.
	for i := max(index-1, 0); i <= index; i++ {
		if pastedSpace.Match(lines[i]) {
			return Problem{i + 1, "invalid YAML: this line has a no-break space, as pasted from a web page; use ordinary spaces"}
		}
	}
	switch line := lines[index]; {
	case strings.HasPrefix(cause, "unknown anchor"):
		// The library's message quotes the name, which may be a password that starts with *.
		cause = "an alias names no anchor; put quotes around text that starts with *"
	case tabIndent.Match(line):
		cause = "this line is indented with a tab; YAML allows only spaces"
	case bytes.HasPrefix(line, []byte("```")):
		cause = "this line is a Markdown code fence; remove it"
	case strings.Contains(cause, "UTF-8"):
		cause += "; save the file as UTF-8"
	}
	return Problem{index + 1, "invalid YAML: " + cause}
}
