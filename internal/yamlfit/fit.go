package yamlfit

import (
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Rules adapt Fit to one kind of document.
type Rules struct {
	// Extra gives a struct type more fields.
	Extra map[reflect.Type][]Field
	// Rewrite turns another way to write a value into the shape of its type.
	Rewrite map[reflect.Type]func(*yaml.Node, *Report) *yaml.Node
	// KeepUnknown keeps the fields that it warns of.
	KeepUnknown bool
	// KeepEmptyInMaps keeps a map's keys that have no value.
	KeepEmptyInMaps bool
	// DropRepeats keeps only the first of a list's equal items.
	DropRepeats bool
}

// Fit returns a copy of a document with the spelling, order and scalar types of t. Left out are
// nulls, empty strings, structs with nothing set, and whatever it reports as an error.
func Fit(root *yaml.Node, t reflect.Type, rules Rules, report *Report) *yaml.Node {
	f := fitter{Rules: rules, report: report, fields: map[reflect.Type][]Field{}}
	return f.fitStruct(root, t, "")
}

type fitter struct {
	Rules
	report *Report
	fields map[reflect.Type][]Field
}

// untyped stands for the type of an unknown field.
var untyped = reflect.TypeFor[yaml.Node]()

// fit returns nil for a value that is to be left out.
func (f *fitter) fit(node *yaml.Node, t reflect.Type, path string) *yaml.Node {
	node = follow(node)
	if swallowedText(node) {
		f.report.reject(node.Line, path, "starts with ! or &, which YAML does not read as text; put quotes around it")
		return nil
	}
	if isEmpty(node) {
		// Kubernetes uses *string where "" differs from unset, as in the kubelet's resolvConf.
		if t == reflect.TypeFor[*string]() && node.ShortTag() == "!!str" {
			return String("", node.Line)
		}
		return nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if rewrite := f.Rewrite[t]; rewrite != nil {
		node = rewrite(node, f.report)
	}
	switch {
	case t == untyped:
		return f.fitUntyped(node, path)
	case isScalar(t):
		fitted, wanted := fitScalar(node, t)
		if fitted == nil {
			f.mismatch(node, path, wanted)
		}
		return fitted
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		return f.fitList(node, t.Elem(), path)
	case t.Kind() == reflect.Slice:
		f.mismatch(node, path, "a list")
	case node.Kind != yaml.MappingNode:
		f.mismatch(node, path, "a mapping")
	case t.Kind() == reflect.Map:
		return f.fitMap(node, t.Elem(), path)
	default:
		if fitted := f.fitStruct(node, t, path); len(fitted.Content) > 0 {
			return fitted
		}
	}
	return nil
}

// swallowedText recognises an unquoted value such as the password !abc or &abc, which YAML takes
// for a tag or an anchor.
func swallowedText(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode {
		return false
	}
	if node.Style&yaml.TaggedStyle != 0 {
		return !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null"}, node.Tag)
	}
	return node.Anchor != "" && node.Value == "" && node.Style == 0
}

func (f *fitter) mismatch(node *yaml.Node, path, wanted string) {
	cause := "must be " + wanted
	if node.Kind != yaml.ScalarNode || wanted == "a list" || wanted == "a mapping" {
		cause += ", not " + describe(node)
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode {
		cause += "; a template is rendered only in the Clusterfile itself"
	}
	f.report.reject(node.Line, path, cause)
}

func (f *fitter) fitUntyped(node *yaml.Node, path string) *yaml.Node {
	switch node.Kind {
	case yaml.MappingNode:
		return f.fitMap(node, untyped, path)
	case yaml.SequenceNode:
		return f.fitList(node, untyped, path)
	default:
		return untypedScalar(node)
	}
}

func (f *fitter) fitList(node *yaml.Node, element reflect.Type, path string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: node.Line}
	seen := map[string]bool{}
	path += "[]"
	for _, item := range node.Content {
		if item = f.fit(item, element, path); item == nil {
			continue
		}
		if f.DropRepeats {
			key := string(appendFingerprint(nil, item))
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		list.Content = append(list.Content, item)
	}
	return list
}

func (f *fitter) fitMap(node *yaml.Node, element reflect.Type, path string) *yaml.Node {
	mapping := Mapping(node.Line)
	all := Entries(node, f.report)
	slices.SortFunc(all, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	for _, entry := range all {
		value := f.fit(entry.Value, element, path+"."+entry.Key)
		if value == nil && f.KeepEmptyInMaps {
			value = String("", entry.Line)
		}
		if value != nil {
			mapping.Content = append(mapping.Content, String(entry.Key, entry.Line), value)
		}
	}
	return mapping
}
