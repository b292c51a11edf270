package yamlfit

import "gopkg.in/yaml.v3"

const (
	// maxAliased bounds what aliases may add, counting nodeSize bytes for each node beside its text.
	maxAliased = 32 << 20
	nodeSize   = 64
	// maxKeys is small because the library's decoder is quadratic in the keys of a mapping.
	maxKeys  = 1000
	maxDepth = 100
)

// meter works out how large a stream would be with its aliases expanded, without expanding them.
type meter struct {
	// sizes holds each anchored node that has been measured to its end.
	sizes   map[*yaml.Node]int
	aliased int
	depth   int
	report  *Report
}

func (m *meter) measure(node *yaml.Node) (size int, ok bool) {
	if node.Kind == yaml.AliasNode {
		return m.measureAlias(node)
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys {
		m.report.Errorf(node.Line, "a mapping has more than %d keys", maxKeys)
		return 0, false
	}
	if m.depth++; m.depth > maxDepth {
		m.report.Errorf(node.Line, "values are nested more than %d deep", maxDepth)
		return 0, false
	}
	size = nodeSize + len(node.Value)
	for _, child := range node.Content {
		childSize, ok := m.measure(child)
		if !ok {
			return 0, false
		}
		size += childSize
	}
	m.depth--
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size, true
}

func (m *meter) measureAlias(alias *yaml.Node) (size int, ok bool) {
	size, ended := m.sizes[alias.Alias]
	if !ended {
		m.report.Errorf(alias.Line, "an alias refers to the value that contains it")
		return 0, false
	}
	if m.aliased += size; m.aliased > maxAliased {
		m.report.Errorf(alias.Line, "aliases expand to more than %d MiB", maxAliased>>20)
		return 0, false
	}
	return size, true
}
