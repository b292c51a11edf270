package clusterfile

import (
	"os"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/templates"
)

// Inputs are what a Clusterfile is given from outside. The zero value gives it nothing.
type Inputs struct {
	// Values are the template's .Values.
	Values map[string]any
	// Env are K=V items that spec.env overrides. The template's env function sees them too.
	Env []string
	// ConfigFiles hold more documents, and are not rendered.
	ConfigFiles []string
}

// Load reads the Clusterfile at path, which may be a pipe, renders it as a template and parses it.
func Load(path string) (*Cluster, error) { return Inputs{}.Load(path) }

// Load is the function Load with these inputs.
func (in Inputs) Load(path string) (*Cluster, error) {
	written, err := readSource(path, "the Clusterfile")
	if err != nil {
		return nil, err
	}
	rendered, err := templates.Render(path, written.data, templates.Values{"Values": in.Values}, in.getenv)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	cluster, err := in.Parse(path, rendered)
	if err != nil && len(in.Values) == 0 && strings.Contains(string(written.data), ".Values") {
		err = fault.BadInput("%w\n%s is a template, and was given no values: use --values or --set", err, path)
	}
	return cluster, err
}

// Parse is the function Parse with these inputs, of which it needs no Values.
func (in Inputs) Parse(name string, data []byte) (*Cluster, error) {
	return in.parse(source{name: name, data: data})
}

func (in Inputs) parse(file source) (*Cluster, error) {
	for _, item := range in.Env {
		if key, _, found := strings.Cut(item, "="); !found || strings.TrimSpace(key) == "" {
			return nil, fault.BadInput("--env takes KEY=value")
		}
	}
	sources := []source{file}
	for _, path := range in.ConfigFiles {
		more, err := readSource(path, "the --config-file")
		if err != nil {
			return nil, err
		}
		sources = append(sources, more)
	}
	p, err := newParser(sources...)
	if err != nil {
		return nil, err
	}
	p.parse(in.Env)
	if p.cluster.Warnings, err = p.outcome(); err != nil {
		return nil, err
	}
	return &p.cluster, nil
}

func (in Inputs) getenv(name string) string {
	for _, item := range slices.Backward(in.Env) {
		if value, found := strings.CutPrefix(item, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

func readSource(path, what string) (source, error) {
	data, err := readToLimit(path)
	if err != nil {
		return source{}, fault.BadInput("cannot read %s: %w", what, err)
	}
	read := source{name: path, data: data}
	return read, read.checkSize()
}
