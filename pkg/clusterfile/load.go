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

// readToLimit stops one byte after maxFileSize, which is enough to tell that a file is too large.
func readToLimit(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// Parse defaults and validates a Clusterfile that is no template. Messages call it by name, and relative
// paths in it start from name's directory. The error has a line "file:line: cause" for each problem found.
func Parse(name string, data []byte) (*Cluster, error) { return Inputs{}.Parse(name, data) }

// parser builds one Cluster. It carries on after an error, so that all are reported together.
type parser struct {
	yamlfit.Report
	sources []source
	dir     string
	cluster Cluster
	hosts   hostIndex
}

func newParser(sources ...source) (*parser, error) {
	if err := sources[0].checkSize(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(sources[0].name))
	if err != nil {
		return nil, fault.BadInput("%s: %w", sources[0].name, err)
	}
	return &parser{sources: sources, dir: dir}, nil
}

func (p *parser) parse(env []string) {
	roots, ok := p.documents()
	if !ok {
		return
	}
	documents := p.sortDocuments(roots)
	if _, found := documents.lines[kindCluster]; !found {
		p.Errorf(0, `no document has "kind: Cluster"`)
	}
	if documents.single[kindCluster] == nil {
		return
	}
	spec := p.readCluster(documents.single[kindCluster], env)
	kubeadm := p.fitKubeadm(documents.single)
	p.readNetwork(spec, kubeadm)
	p.dropForcedSettings(kubeadm)
	p.storeKubeadm(kubeadm)
	if root := documents.single[kindStorage]; root != nil {
		p.cluster.Storage = p.readStorage(root)
	}
	p.cluster.Databases = p.readDatabases(documents.repeated[kindPostgres])
	p.cluster.Configs = p.readConfigs(documents.repeated[kindConfig])
}

func (p *parser) outcome() (warnings []string, err error) {
	if len(p.Errors) > 0 {
		// A warning often explains an error: a misspelt "hosts" is why there is no master.
		lines := append(p.render(p.Errors, ""), p.render(p.Warnings, "warning: ")...)
		return nil, fault.BadInput("%s", strings.Join(lines, "\n"))
	}
	return p.render(p.Warnings, ""), nil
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
			return append(lines, fmt.Sprintf("%s: %sand %d more", p.position(0), label, len(problems)-i))
		}
		if line := fmt.Sprintf("%s: %s%s", p.position(problem.Line), label, problem.Text); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
