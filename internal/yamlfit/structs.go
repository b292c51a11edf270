package yamlfit

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Field is a key that a struct accepts. One with no Type is dropped without a warning.
type Field struct {
	Name string
	Type reflect.Type
}

func (f *fitter) fitStruct(node *yaml.Node, t reflect.Type, path string) *yaml.Node {
	if f.fields[t] == nil {
		f.fields[t] = append(fieldsOf(t), f.Extra[t]...)
	}
	fields := f.fields[t]
	// Known fields go in the type's order, and unknown ones after them.
	slots := make([][]*yaml.Node, len(fields)+1)
	for _, entry := range entries(node, Fold, f.report) {
		field := Field{entry.Key, untyped}
		slot := slices.IndexFunc(fields, func(known Field) bool { return strings.EqualFold(known.Name, entry.Key) })
		if slot >= 0 {
			field = fields[slot]
		} else {
			slot = len(fields)
			f.warnUnknown(node, entry, fields, path)
		}
		if field.Type == nil || slot == len(fields) && !f.KeepUnknown {
			continue
		}
		if value := f.fit(entry.Value, field.Type, join(path, field.Name)); value != nil {
			slots[slot] = append(slots[slot], String(field.Name, entry.Line), value)
		}
	}
	return Mapping(node.Line, slices.Concat(slots...)...)
}

func (f *fitter) warnUnknown(mapping *yaml.Node, entry Entry, fields []Field, path string) {
	// In {passwd: ab,cd} or {passwd:abcd} the key is really part of a value.
	if mapping.Style&yaml.FlowStyle != 0 && isEmpty(entry.Value) {
		f.report.Warnf(entry.Line, "an unknown field with no value is ignored; inside { }, put a space after each colon and quotes around text with a comma")
		return
	}
	var names []string
	for _, field := range fields {
		if field.Type != nil {
			names = append(names, field.Name)
		}
	}
	fate := "ignored"
	if f.KeepUnknown {
		fate = "passed on as it is"
	}
	f.report.Warnf(entry.Line, "unknown field %q is %s%s", join(path, entry.Key), fate, Suggest(entry.Key, names))
}

// fieldsOf names fields by their json tags, as Kubernetes does, or else by their yaml tags.
func fieldsOf(t reflect.Type) []Field {
	var fields []Field
	for field := range t.Fields() {
		name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("json"), field.Tag.Get("yaml")), ",")
		switch {
		case name == "" && field.Anonymous:
			fields = append(fields, fieldsOf(field.Type)...)
		case name != "-" && field.IsExported():
			fields = append(fields, Field{cmp.Or(name, field.Name), field.Type})
		}
	}
	return fields
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }
