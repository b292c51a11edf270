package yamlfit

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// booleans are those of YAML 1.1, which Kubernetes reads.
var booleans = map[string]bool{
	"true": true, "yes": true, "y": true, "on": true,
	"false": false, "no": false, "n": false, "off": false,
}

func parsesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func isScalar(t reflect.Type) bool {
	kind := t.Kind()
	return kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice || t == reflect.TypeFor[Text]() || parsesItself(t)
}

// fitScalar returns nil when the node does not fit, with a description of what would.
func fitScalar(node *yaml.Node, t reflect.Type) (fitted *yaml.Node, wanted string) {
	word := Fold(node.Value)
	switch zero := reflect.Zero(t); {
	case parsesItself(t):
		return fitSelfParsing(node, t)
	case zero.CanInt() || zero.CanUint():
		return fitInteger(node, zero)
	case zero.CanFloat():
		if number, err := strconv.ParseFloat(word, t.Bits()); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			fitted = literal(strconv.FormatFloat(number, 'f', -1, t.Bits()), node.Line)
		}
		return fitted, "a number"
	case t.Kind() == reflect.Bool:
		if value, ok := booleans[word]; ok {
			fitted = literal(strconv.FormatBool(value), node.Line)
		}
		return fitted, "true or false"
	case node.Kind == yaml.ScalarNode:
		return String(node.Value, node.Line), ""
	default:
		return nil, "text"
	}
}

func fitInteger(node *yaml.Node, zero reflect.Value) (fitted *yaml.Node, wanted string) {
	// Base 10 comes first, since nobody means port 18 by 022.
	word := strings.TrimSuffix(Fold(node.Value), ".0")
	number, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		number, err = strconv.ParseInt(word, 0, 64)
	}
	bits := zero.Type().Bits()
	switch {
	case err != nil:
		return nil, "a whole number"
	case zero.CanUint() && (number < 0 || zero.OverflowUint(uint64(number))):
		return nil, fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-bits))
	case zero.CanInt() && zero.OverflowInt(number):
		return nil, fmt.Sprintf("a whole number that fits in %d bits", bits)
	}
	return literal(strconv.FormatInt(number, 10), node.Line), ""
}

// fitSelfParsing serves durations, quantities and times: the type itself judges the value.
func fitSelfParsing(node *yaml.Node, t reflect.Type) (fitted *yaml.Node, wanted string) {
	word := strings.TrimSpace(node.Value)
	accepts := func(value []byte) bool {
		return node.Kind == yaml.ScalarNode && json.Unmarshal(value, reflect.New(t).Interface()) == nil
	}
	if quoted, err := json.Marshal(word); err == nil && accepts(quoted) {
		return String(word, node.Line), ""
	}
	if _, err := strconv.ParseInt(word, 10, 64); err == nil && accepts([]byte(word)) {
		return literal(word, node.Line), ""
	}
	switch name := t.Name(); {
	case strings.Contains(name, "Duration"):
		return nil, "a duration such as 90s or 4m"
	case strings.Contains(name, "Quantity"):
		return nil, "a quantity such as 500Mi"
	case strings.Contains(name, "Time"):
		return nil, "a time such as 2030-01-31T00:00:00Z"
	default:
		return nil, "a valid " + name
	}
}

// untypedScalar keeps what Kubernetes would make of the scalar.
func untypedScalar(node *yaml.Node) *yaml.Node {
	_, isBoolean := booleans[Fold(node.Value)]
	if node.Style == 0 && (isBoolean || node.ShortTag() == "!!int" || node.ShortTag() == "!!float") {
		return literal(node.Value, node.Line)
	}
	return String(node.Value, node.Line)
}

// literal makes a number or a boolean.
func literal(value string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: line}
}
