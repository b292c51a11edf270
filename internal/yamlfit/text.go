package yamlfit

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// Text is a string that remembers its line, and is still the same string after being written.
type Text struct {
	Value string
	Line  int
}

// Trimmed drops the spaces around the value.
func (t Text) Trimmed() Text { return Text{strings.TrimSpace(t.Value), t.Line} }

// IsZero lets omitempty leave out an empty value.
func (t Text) IsZero() bool { return t.Value == "" }

// UnmarshalYAML reads a scalar that Fit has accepted.
func (t *Text) UnmarshalYAML(node *yaml.Node) error {
	*t = Text{node.Value, node.Line}
	return nil
}

// MarshalYAML writes the value as String does.
func (t Text) MarshalYAML() (any, error) { return String(t.Value, t.Line), nil }

// safeUnquoted matches words, paths and IPv4 addresses.
var safeUnquoted = regexp.MustCompile(`^([A-Za-z/][\w./=@:-]*[\w/]|\d+(\.\d+){3}([/:]\d+)?)$`)

// String makes a scalar that YAML 1.1 and 1.2 both read as exactly this text. The library's own
// choice of style leaves "yes" bare and garbles some text that starts with white space.
func String(value string, line int) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: line}
	if _, isBoolean := booleans[Fold(value)]; isBoolean || !safeUnquoted.MatchString(value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
