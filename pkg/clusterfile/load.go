package clusterfile

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

const (
	maxFileSize = 8 << 20
	maxHosts    = 5000
	// maxProblems is how many errors, and how many warnings, are spelt out.
	maxProblems = 100
)

// Load reads and parses the Clusterfile at path, which may be a pipe.
func Load(path string) (*Cluster, error) {
	data, err := readToLimit(path)
	if err != nil {
		return nil, fault.BadInput("cannot read the Clusterfile: %w", err)
	}
	return Parse(path, data)
}

// readToLimit stops one byte after maxFileSize, which is enough to tell that a file is too large.
func readToLimit(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// Parse defaults and validates a Clusterfile. Messages call it by name, and relative paths in it
// start from name's directory. The error has a line "file:line: cause" for each problem found.
func Parse(name string, data []byte) (*Cluster, error) {
	if len(data) > maxFileSize {
		return nil, fault.BadInput("%s: a Clusterfile may be at most %d MiB", name, maxFileSize>>20)
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, fault.BadInput("%s: %w", name, err)
	}
	p := &parser{file: name, dir: dir}
	p.parse(data)
	if len(p.Errors) > 0 {
		// A warning often explains an error: a misspelt "hosts" is why there is no master.
		lines := append(p.render(p.Errors, ""), p.render(p.Warnings, "warning: ")...)
		return nil, fault.BadInput("%s", strings.Join(lines, "\n"))
	}
	p.cluster.Warnings = p.render(p.Warnings, "")
	return &p.cluster, nil
}

// parser builds one Cluster. It carries on after an error, so that all are reported together.
type parser struct {
	yamlfit.Report
	file    string
	dir     string
	cluster Cluster
	hosts   hostIndex
}

func (p *parser) parse(data []byte) {
	roots, ok := yamlfit.Documents(data, &p.Report)
	if !ok {
		return
	}
	documents, databases := p.sortDocuments(roots)
	if documents[kindCluster] == nil {
		return
	}
	spec := p.readCluster(documents[kindCluster])
	kubeadm := p.fitKubeadm(documents)
	p.readNetwork(spec, kubeadm)
	p.dropForcedSettings(kubeadm)
	p.storeKubeadm(kubeadm)
	if root := documents[kindStorage]; root != nil {
		p.cluster.Storage = p.readStorage(root)
	}
	p.cluster.Databases = p.readDatabases(databases)
}

// fitDocument also returns the fitted tree, for its lines. From then on, Rejected speaks of this document alone.
func fitDocument[T any](p *parser, root *yaml.Node, rules yamlfit.Rules) (document T, fitted *yaml.Node) {
	p.Report = yamlfit.Report{Errors: p.Errors, Warnings: p.Warnings}
	fitted = yamlfit.Fit(root, reflect.TypeFor[T](), rules, &p.Report)
	if err := fitted.Decode(&document); err != nil {
		p.Errorf(root.Line, "%v", err)
	}
	return document, fitted
}

// render puts problems in file order, once each: aliases repeat them.
func (p *parser) render(problems []yamlfit.Problem, label string) []string {
	slices.SortStableFunc(problems, func(a, b yamlfit.Problem) int { return cmp.Compare(a.Line, b.Line) })
	var lines []string
	for i, problem := range problems {
		if len(lines) == maxProblems {
			return append(lines, fmt.Sprintf("%s: %sand %d more", p.file, label, len(problems)-i))
		}
		if line := fmt.Sprintf("%s: %s%s", Position{p.file, problem.Line}, label, problem.Text); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
