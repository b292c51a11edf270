package yamlfit

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// Entry is one key of a mapping, trimmed, with its value.
type Entry struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// Entries lists a mapping whose keys are the user's own, with aliases and merge keys resolved.
func Entries(mapping *yaml.Node, report *Report) []Entry {
	return entries(mapping, strings.TrimSpace, report)
}

// Peek reads a field of a mapping that has not been fitted. It gives the zero Text when absent.
func Peek(mapping *yaml.Node, name string) Text {
	for _, entry := range entries(mapping, Fold, &Report{}) {
		if Fold(entry.Key) == Fold(name) && !isEmpty(entry.Value) {
			return Text{entry.Value.Value, entry.Line}.Trimmed()
		}
	}
	return Text{}
}

// entries takes two keys to be the same when identity gives the same for both.
func entries(mapping *yaml.Node, identity func(string) string, report *Report) []Entry {
	var own, merged []Entry
	indexes := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := follow(mapping.Content[i]), follow(mapping.Content[i+1])
		entry := Entry{strings.TrimSpace(key.Value), key.Line, value}
		first, repeated := indexes[identity(entry.Key)]
		switch {
		case key.Kind != yaml.ScalarNode:
			report.Errorf(key.Line, "a key must be text, not %s", describe(key))
		case key.Tag == "!!merge":
			merged = append(merged, mergedEntries(value, identity, report)...)
		case !repeated:
			indexes[identity(entry.Key)] = len(own)
			own = append(own, entry)
		case own[first].Key == entry.Key && IsUnset(own[first].Value):
			// People add a setting to a generated file without noticing its blank placeholder.
			own[first] = entry
		case Fold(entry.Key) == "kind" || Fold(entry.Key) == "apiversion":
			report.Errorf(key.Line, "%q is already set on line %d; is a --- missing between two documents?", entry.Key, own[first].Line)
		default:
			report.Errorf(key.Line, "%q is already set on line %d", entry.Key, own[first].Line)
		}
	}
	for _, entry := range merged {
		if _, overridden := indexes[identity(entry.Key)]; !overridden {
			indexes[identity(entry.Key)] = len(own)
			own = append(own, entry)
		}
	}
	if len(own) > maxKeys {
		report.Errorf(mapping.Line, "a mapping has more than %d keys", maxKeys)
		return nil
	}
	return own
}

func mergedEntries(value *yaml.Node, identity func(string) string, report *Report) []Entry {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var merged []Entry
	for _, source := range sources {
		if source = follow(source); source.Kind == yaml.MappingNode {
			merged = append(merged, entries(source, identity, report)...)
		} else {
			report.Errorf(source.Line, "<< merges mappings, not %s", describe(source))
		}
	}
	return merged
}

// follow resolves an alias, keeping the line where it is used.
func follow(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.AliasNode {
		return node
	}
	target := *node.Alias
	target.Line = node.Line
	return &target
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && (node.Value == "" || node.ShortTag() == "!!null")
}

func describe(node *yaml.Node) string {
	switch node.ShortTag() {
	case "!!map":
		return "a mapping"
	case "!!seq":
		return "a list"
	case "!!int", "!!float":
		return "a number"
	case "!!bool":
		return "a boolean"
	default:
		return "text"
	}
}

// IsUnset says whether Fit would leave a value out without a word.
func IsUnset(node *yaml.Node) bool { return isEmpty(node) && !swallowedText(node) }
