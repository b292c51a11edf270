package clusterfile

import (
	"cmp"
	"path"
	"path/filepath"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// Config edits a file of a sealos image before its templates are rendered.
type Config struct {
	Name string
	// Match is the one image to edit. Empty means every image.
	Match string
	// Path is below the image's root.
	Path     string
	Strategy Strategy
	Data     string
}

// Strategy says how a Config's data and the file combine.
type Strategy string

// The strategies.
const (
	Override Strategy = "override"
	Insert   Strategy = "insert"
	Append   Strategy = "append"
	Merge    Strategy = "merge"
)

type configDocument struct {
	APIVersion text            `yaml:"apiVersion"`
	Kind       text            `yaml:"kind"`
	Metadata   metadataSection `yaml:"metadata"`
	Spec       configSection   `yaml:"spec"`
}

type configSection struct {
	Match    text `yaml:"match,omitempty"`
	Path     text `yaml:"path"`
	Strategy text `yaml:"strategy"`
	Data     text `yaml:"data"`
}

var configRules = yamlfit.Rules{Extra: map[reflect.Type][]yamlfit.Field{
	reflect.TypeFor[configDocument]():  dropped("status"),
	reflect.TypeFor[metadataSection](): savedMetadata,
}}

func (p *parser) readConfigs(roots []*yaml.Node) (configs []Config) {
	for _, root := range roots {
		document, fitted := fitDocument[configDocument](p, root, configRules)
		spec := document.Spec
		config := Config{
			Name: document.Metadata.Name.Trimmed().Value, Match: spec.Match.Trimmed().Value, Path: path.Clean(spec.Path.Trimmed().Value),
			Strategy: cmp.Or(Strategy(yamlfit.Fold(spec.Strategy.Value)), Override), Data: spec.Data.Value,
		}
		if (config.Path == "." || !filepath.IsLocal(config.Path)) && !p.Rejected("spec.path") {
			p.Errorf(nearestLine(fitted, "spec", "path"), "a Config's spec.path must name a file below the image's root, such as charts/calico/values.yaml")
		}
		strategies := []string{string(Override), string(Insert), string(Append), string(Merge)}
		if !slices.Contains(strategies, string(config.Strategy)) {
			p.Warnf(spec.Strategy.Line, "unknown strategy %q is read as override%s", spec.Strategy.Value, yamlfit.Suggest(spec.Strategy.Value, strategies))
			config.Strategy = Override
		}
		if config.Strategy == Merge && !isMapping(config.Data) {
			p.Errorf(nearestLine(fitted, "spec", "data"), "with the strategy merge, spec.data must be a YAML mapping")
		}
		if config.Match != "" && len(p.cluster.Images) > 0 && !slices.ContainsFunc(p.cluster.Images, func(image Image) bool { return image.Name == config.Match }) {
			p.Warnf(spec.Match.Line, "this Config has no effect: %s is not in spec.image", config.Match)
		}
		configs = config.AddedTo(configs)
	}
	return configs
}

// AddedTo is like append, except that the Config takes the place of one of the same name.
func (c Config) AddedTo(configs []Config) []Config {
	i := slices.IndexFunc(configs, func(earlier Config) bool { return earlier == c || (earlier.Name == c.Name && c.Name != "") })
	if i < 0 {
		return append(configs, c)
	}
	configs[i] = c
	return configs
}

func isMapping(data string) bool {
	var fields map[string]yaml.Node
	return yaml.Unmarshal([]byte(data), &fields) == nil
}

func (c Config) document() configDocument {
	return configDocument{
		APIVersion: text{Value: apiVersions[kindConfig][0]},
		Kind:       text{Value: string(kindConfig)},
		Metadata:   metadataSection{Name: text{Value: c.Name}},
		Spec:       configSection{text{Value: c.Match}, text{Value: c.Path}, text{Value: string(c.Strategy)}, text{Value: c.Data}},
	}
}
