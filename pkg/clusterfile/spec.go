package clusterfile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// validName is safe as a directory, as a network namespace and as an argument.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// readCluster reads all of the Cluster document but the network, which depends on other documents.
func (p *parser) readCluster(root *yaml.Node, env []string) specSection {
	warningsBefore := len(p.Warnings)
	document, fitted := fitDocument[clusterDocument](p, root, clusterRules)
	hasUnknownKeys := len(p.Warnings) > warningsBefore
	spec := document.Spec
	p.readName(document.Metadata.Name.Trimmed(), nearestLine(fitted, "metadata", "name"))
	p.readImages(spec.Image, nearestLine(fitted, "spec", "image"))
	p.cluster.GivenEnv, p.cluster.Env = p.readEnv(texts(env...)), p.readEnv(spec.Env)
	p.cluster.SSH = defaultSSH.OverriddenBy(p.readSSH(spec.SSH))
	p.readHosts(spec.Hosts, nearestLine(fitted, "spec", "hosts"), hasUnknownKeys)
	for _, command := range spec.Command {
		p.cluster.Command = append(p.cluster.Command, command.Value)
	}
	return spec
}

// nearestLine is the line of the value at path or, when it is absent, of what should hold it.
func nearestLine(root *yaml.Node, path ...string) int {
	if node := yamlfit.Get(root, path...); node != nil {
		return node.Line
	}
	return nearestLine(root, path[:len(path)-1]...)
}

func (p *parser) readName(name text, line int) {
	p.cluster.Name = name.Value
	switch {
	case p.Rejected("metadata.name"):
	case name.Value == "":
		p.Errorf(line, `metadata.name is required; the usual one is "default"`)
	case !validName.MatchString(name.Value):
		p.Errorf(line, `metadata.name %q must be at most 63 letters, digits, ".", "_" or "-", starting with a letter or digit`, name.Value)
	}
}

func (p *parser) readImages(images []text, line int) {
	if len(images) == 0 && !p.Rejected("spec.image[]") {
		p.Errorf(line, "spec.image must list at least one image, such as kubernetes:v1.34.3")
	}
	for _, image := range images {
		name := image.Trimmed().Value
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			p.Errorf(image.Line, "%q is not an image name; give each image its own list item", name)
		}
		if slices.ContainsFunc(p.cluster.Images, func(earlier Image) bool { return earlier.Name == name }) {
			p.Warnf(image.Line, "%s is listed twice, and runs once", name)
			continue
		}
		p.cluster.Images = append(p.cluster.Images, Image{name, p.position(image.Line)})
	}
}

func (p *parser) readEnv(items []text) []string {
	var env []string
	for _, item := range items {
		key, value, found := strings.Cut(item.Value, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			p.Warnf(item.Line, "an env item that is not KEY=value is ignored")
			continue
		}
		if strings.HasPrefix(key, "SEALOS_SYS") {
			p.Warnf(item.Line, "%s is ignored: only images set the variables that start with SEALOS_SYS", key)
			continue
		}
		env = append(env, key+"="+value)
	}
	return env
}
