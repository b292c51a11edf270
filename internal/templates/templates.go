// Package templates renders the Go templates of sealos's Clusterfiles and images.
package templates

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"
)

// maxOutput stops a template that loops.
const maxOutput = 8 << 20

// Values are what a template can refer to. Their shape is the template's own business.
type Values = map[string]any

// Render gives a missing key as empty text. Errors begin "name:line:". getenv answers the function env.
func Render(name string, text []byte, values Values, getenv func(string) string) ([]byte, error) {
	if !bytes.Contains(text, []byte("{{")) {
		return text, nil
	}
	// The library puts the name into a format string.
	parsed, err := template.New(strings.ReplaceAll(name, "%", "_")).Funcs(functions(getenv)).Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf(`%s; to write {{ as text, use {{"{{"}}`, withoutSecrets(strings.TrimPrefix(err.Error(), "template: "), text))
	}
	var out boundedBuffer
	if err := parsed.Execute(&out, values); err != nil {
		return nil, fmt.Errorf("%s", strings.TrimPrefix(err.Error(), "template: "))
	}
	return out.text, nil
}

var (
	place      = regexp.MustCompile(`^.*?:(\d+):`)
	secretLine = regexp.MustCompile(`(?i)passw|secret|pkData|key`)
)

// withoutSecrets drops the cause, which quotes the template, if its line may hold a password.
func withoutSecrets(message string, text []byte) string {
	found := place.FindStringSubmatch(message)
	if found == nil {
		return message
	}
	number, _ := strconv.Atoi(found[1])
	if lines := bytes.Split(text, []byte("\n")); number >= 1 && number <= len(lines) && secretLine.Match(lines[number-1]) {
		return found[0] + " this is not a valid template"
	}
	return message
}

// Escape returns the template that renders as text.
func Escape(text []byte) []byte { return bytes.ReplaceAll(text, []byte("{{"), []byte(`{{"{{"}}`)) }

type boundedBuffer struct{ text []byte }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxOutput {
		return 0, fmt.Errorf("the template expands to more than %d MiB", maxOutput>>20)
	}
	// The library has no option to print nothing for a key that is missing from a map of any.
	if string(p) != "<no value>" {
		b.text = append(b.text, p...)
	}
	return len(p), nil
}
