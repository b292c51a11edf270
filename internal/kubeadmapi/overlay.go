package kubeadmapi

import (
	"bytes"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"
)

// Overlay merges YAML mappings at every depth. A later layer wins, and its lists replace earlier
// ones. Empty layers are skipped.
func Overlay(layers ...[]byte) ([]byte, error) {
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
		if merged, err = merge(merged, upper); err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return yaml.JSONToYAML(merged)
}

func merge(lower, upper json.RawMessage) (json.RawMessage, error) {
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
		value, err := merge(fields[key], override)
		if err != nil {
			return nil, err
		}
		fields[key] = value
	}
	return json.Marshal(fields)
}

func isObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }
