package clusterfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func (p *parser) readLabels(given map[string]text) map[string]string {
	if len(given) == 0 {
		return nil
	}
	labels := make(map[string]string, len(given))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		value := given[key].Trimmed()
		p.checkKeyAndValue("label", key, value.Value, value.Line)
		labels[key] = value.Value
	}
	return labels
}

func (p *parser) readTaints(given []taintSection) []Taint {
	var taints []Taint
	lines := map[Taint]int{}
	for _, section := range given {
		key, value, effect := section.Key.Trimmed().Value, section.Value.Trimmed().Value, section.Effect.Trimmed().Value
		line := cmp.Or(section.Key.Line, section.Value.Line, section.Effect.Line)
		p.checkKeyAndValue("taint", key, value, line)
		i := slices.IndexFunc(taintEffects, func(known string) bool { return strings.EqualFold(known, effect) })
		if i < 0 {
			p.Errorf(cmp.Or(section.Effect.Line, line), "taint %q needs one of the effects %s", key, strings.Join(taintEffects, ", "))
			continue
		}
		identity := Taint{Key: key, Effect: taintEffects[i]}
		if first, repeated := lines[identity]; repeated {
			p.Errorf(line, "taint %q already has the effect %s on line %d", key, identity.Effect, first)
		}
		lines[identity] = line
		taints = append(taints, Taint{key, value, identity.Effect})
	}
	return taints
}

func (p *parser) checkKeyAndValue(what, key, value string, line int) {
	if causes := validation.IsQualifiedName(key); len(causes) > 0 {
		p.Errorf(line, "%s key %q: %s", what, key, causes[0])
	}
	if causes := validation.IsValidLabelValue(value); len(causes) > 0 {
		p.Errorf(line, "value of %s %q: %s", what, key, causes[0])
	}
}

// taintFromText reads kubectl's forms, key=value:Effect and key:Effect.
func taintFromText(node *yaml.Node, _ *yamlfit.Report) *yaml.Node {
	if node.Kind != yaml.ScalarNode {
		return node
	}
	pair, effect, _ := strings.Cut(node.Value, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := yamlfit.Mapping(node.Line)
	yamlfit.Set(taint, yamlfit.String(key, node.Line), "key")
	yamlfit.Set(taint, yamlfit.String(value, node.Line), "value")
	yamlfit.Set(taint, yamlfit.String(effect, node.Line), "effect")
	return taint
}
