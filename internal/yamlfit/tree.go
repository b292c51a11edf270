package yamlfit

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Mapping makes a mapping from keys and values in turn.
func Mapping(line int, keysAndValues ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: keysAndValues, Line: line}
}

// Get returns the node at a path in a fitted tree, or nil.
func Get(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		i := valueIndex(node, key)
		if i < 0 {
			return nil
		}
		node = node.Content[i]
	}
	return node
}

// Take is Get, but also removes the node and the mappings that this leaves empty.
func Take(mapping *yaml.Node, path ...string) *yaml.Node {
	i := valueIndex(mapping, path[0])
	if i < 0 {
		return nil
	}
	child := mapping.Content[i]
	taken := child
	if len(path) > 1 {
		taken = Take(child, path[1:]...)
	}
	if taken == child || len(child.Content) == 0 {
		mapping.Content = slices.Delete(mapping.Content, i-1, i+1)
	}
	return taken
}

// Set puts a node at a path, making the mappings on the way.
func Set(mapping, value *yaml.Node, path ...string) {
	i := valueIndex(mapping, path[0])
	if i < 0 {
		mapping.Content = append(mapping.Content, String(path[0], value.Line), Mapping(value.Line))
		i = len(mapping.Content) - 1
	}
	if len(path) > 1 {
		Set(mapping.Content[i], value, path[1:]...)
	} else {
		mapping.Content[i] = value
	}
}

func valueIndex(mapping *yaml.Node, key string) int {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return -1
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

// Encode writes one document.
func Encode[T any](document T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return out.Bytes(), err
}

// appendFingerprint adds bytes that are the same only for equal fitted trees.
func appendFingerprint(out []byte, node *yaml.Node) []byte {
	out = append(append(out, '(', byte(node.Kind)), node.Tag...)
	out = strconv.AppendQuote(out, node.Value)
	for _, child := range node.Content {
		out = appendFingerprint(out, child)
	}
	return append(out, ')')
}
