// Package overlay merges YAML documents.
package overlay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"
)

// ByName are the keys of lists in which an item replaces only those of the same name. Other lists are replaced whole.
type ByName []string

// Merge merges YAML mappings at every depth. A later layer wins. Empty layers are skipped.
func (lists ByName) Merge(layers ...[]byte) ([]byte, error) {
	merged := json.RawMessage("{}")
	for i, layer := range layers {
		upper, err := yaml.YAMLToJSON(layer)
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
		if string(upper) == "null" {
			continue
		}
		if !isObject(upper) {
			return nil, fmt.Errorf("layer %d is not a mapping", i+1)
		}
		if merged, err = lists.merge(merged, upper); err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return yaml.JSONToYAML(merged)
}

func (lists ByName) merge(lower, upper json.RawMessage) (json.RawMessage, error) {
	if !isObject(lower) || !isObject(upper) {
		return upper, nil
	}
	var fields, overrides map[string]json.RawMessage
	if err := json.Unmarshal(lower, &fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(upper, &overrides); err != nil {
		return nil, err
	}
	for key, override := range overrides {
		combine := lists.merge
		if slices.Contains(lists, key) {
			combine = mergeByName
		}
		value, err := combine(fields[key], override)
		if err != nil {
			return nil, err
		}
		fields[key] = value
	}
	return json.Marshal(fields)
}

func isObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }

func mergeByName(lower, upper json.RawMessage) (json.RawMessage, error) {
	if lower == nil {
		return upper, nil
	}
	var items, overrides []json.RawMessage
	if err := errors.Join(json.Unmarshal(lower, &items), json.Unmarshal(upper, &overrides)); err != nil {
		return nil, err
	}
	for _, override := range overrides {
		items = slices.DeleteFunc(items, func(item json.RawMessage) bool { return nameOf(item) == nameOf(override) })
	}
	return json.Marshal(append(items, overrides...))
}

func nameOf(item json.RawMessage) string {
	var named struct{ Name string }
	_ = json.Unmarshal(item, &named) // an item that is no mapping has no name
	return named.Name
}
